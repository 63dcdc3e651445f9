"""Keeps the bot's state in one SQLite file, and lets one process at a time own it."""
