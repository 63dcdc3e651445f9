"""Follows any agent in a terminal by reading its screen, and writes to it by typing."""
