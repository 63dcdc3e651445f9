"""Lets one gateway page for many nodes. It is imported only for `[fleet]` or `[node]`."""
