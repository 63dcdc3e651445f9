"""Follows Claude Code, and Codex outside its daemon, through the hooks that they run.

An event goes from `threadwarden_hook` through `calls` and `agent` to its thread's `follower`.
"""
