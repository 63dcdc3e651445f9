"""Chooses the threads that `status` leaves out. It imports little, to run with no daemon."""

from collections.abc import Iterable
from typing import Any

ENDED_SHOWN = 10
_AT_REST = ("idle", "failed", "terminal")
_ONLY_NEWS = ("ended", "verified", "failed")


def _has_ended(thread: dict[str, Any]) -> bool:
    """Whether its agent has left, and its only open pages are news that has been told."""
    left = thread["sight"] == "unloaded" or thread["source"] == "transcript"
    told = all(
        page["kind"] in _ONLY_NEWS and (page["pagedAt"] or page["quiet"] == "in_summary")
        for page in thread["open"]
    )
    at_rest = thread["sight"] == "foreign" or (left and thread["state"] in _AT_REST)
    return at_rest and told and not thread["pending"]


def _recency(thread: dict[str, Any]) -> tuple[str, int]:
    times = [thread["lastActivityAt"], *(page["pagedAt"] for page in thread["open"])]
    return max(at or "" for at in times), int(thread["handle"][1:])


def left_out(threads: Iterable[dict[str, Any]]) -> set[str]:
    """Returns the handles of the threads that have ended, except for the latest few."""
    ended = sorted(filter(_has_ended, threads), key=_recency)
    return {thread["handle"] for thread in ended[:-ENDED_SHOWN]}
