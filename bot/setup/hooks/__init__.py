"""Installs, checks and removes our hooks in the agents' settings files."""
