"""Moved to `transitions`."""

from .transitions import advance

__all__ = ["advance"]
