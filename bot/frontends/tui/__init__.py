"""`threadwarden tui`. `entry` and `service` run in the daemon, and need no Textual."""
