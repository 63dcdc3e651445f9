"""The state folder: one SQLite file, and the lease on it."""
