"""What may reach an agent: gates, grants, and what became of each write."""
