"""Any agent in a terminal, followed by reading its screen."""
