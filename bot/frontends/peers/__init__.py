"""The faces for other agents, MCP and A2A, and the one service behind both."""
