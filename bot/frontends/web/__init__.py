"""The web board, `/healthz` and `/metrics`. Imported only for `[web]`, or in part for a TUI."""
