"""The web board, `/healthz` and `/metrics`. Imported only when the config has `[web]`."""
