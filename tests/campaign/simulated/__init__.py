"""The fault campaign on simulated time: the real daemon, among make-believe agents and chats.

A run is a row of nights. Each has a fresh state and a seed of its own, and replays exactly.
"""

from campaign.simulated.night import run

__all__ = ["run"]
