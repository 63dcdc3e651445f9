"""MCP and A2A, by which other agents supervise threads, and the one service behind both."""
