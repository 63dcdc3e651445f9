"""A sub-agent is a thread of its own to Codex, and part of its parent's work to a person."""

from dataclasses import replace

from ....supervisor.model import observations as seen
from ....supervisor.model.enums import Sight


def for_parent(thread_id: str, observation: seen.Observation) -> seen.Observation | None:
    """Its requests and its progress count for the parent; its turns and its sight do not."""
    match observation:
        case seen.Activity(doing) if doing is not seen.Doing.STARTED_COMMAND:
            return replace(observation, ends_command=False)
        case seen.TurnEnded() | seen.SightChanged(Sight.GONE):
            return seen.RequestsListed(thread_id)
        case seen.RequestOpened() | seen.RequestClosed() | seen.RequestsListed():
            return observation
        case seen.WriteSettled():
            return observation
        case _:
            return None
