"""Codex, through the app-server that its TUIs share."""
