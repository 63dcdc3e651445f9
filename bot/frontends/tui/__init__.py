"""`threadwarden tui`. `door`, `service` and `changes` run in the daemon, and need no Textual."""
