"""Messages and button presses from a chat."""
