"""Follows Codex threads, and writes to them, through the app-server that Codex's TUIs share."""
