"""Lists the threads that a Codex host has stored, for the `sessions` command."""
