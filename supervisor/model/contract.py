"""Moved to `policy`."""

from .policy import Contract, Reviewer, Risk, Stage

__all__ = ["Contract", "Reviewer", "Risk", "Stage"]
