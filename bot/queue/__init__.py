"""Starts queued tasks, each in its own worktree, and promotes their verified work."""
