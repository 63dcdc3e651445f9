"""Codex, through the app-server that its TUIs share. Measured on 0.163.0."""
