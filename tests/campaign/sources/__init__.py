"""The sources other than Codex's daemon."""

PARTS = {}
