"""The session catalog: what a host may tell of its threads, and how Codex is asked."""
