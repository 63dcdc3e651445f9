"""The JSONL transcripts of Codex and Claude Code, read only."""
