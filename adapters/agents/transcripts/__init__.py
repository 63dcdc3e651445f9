"""Follows Codex and Claude Code by reading the JSONL transcripts that they write."""
