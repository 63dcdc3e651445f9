"""Tasks: which start when, and what a person can do with one."""
