"""Moved to `model.policy`."""

from ..model.policy import Supervision, Trust, WorkerProfile

__all__ = ["Supervision", "Trust", "WorkerProfile"]
