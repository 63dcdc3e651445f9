"""Claude Code, and Codex outside its daemon, followed through their hooks."""
