"""Many machines, one pager. Imported only where `[fleet]` or `[node]` is configured."""
