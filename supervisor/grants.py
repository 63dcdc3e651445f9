"""Grants: the only permission to write, counted for each action and thread."""

from enum import StrEnum

from .step import Step
from .vocabulary import Action


class Lack(StrEnum):
    NOT_GRANTED = "not_granted"
    EXPIRED = "expired"
    SPENT = "spent"


RENEWABLE = (Lack.EXPIRED, Lack.SPENT)


def remaining(step: Step, action: Action) -> int:
    return max(0, step.moment.rule.allow.get(action, 0) - step.watch.grant.spent.get(action, 0))


def expires_at(step: Step) -> float:
    return step.watch.grant.since + step.moment.rule.expires


def lack(step: Step, action: Action) -> Lack | None:
    if not step.moment.rule.allow.get(action):
        return Lack.NOT_GRANTED
    if step.now >= expires_at(step):
        return Lack.EXPIRED
    return None if remaining(step, action) else Lack.SPENT


def charge(step: Step, action: Action) -> None:
    spent = step.watch.grant.spent
    spent[action] = spent.get(action, 0) + 1


def renew(step: Step, by: str) -> list[Action]:
    """Restore what is spent or expired, and leave the rest as it is."""
    renewed = [action for action in step.moment.rule.allow if lack(step, action) in RENEWABLE]
    if not renewed:
        return []
    grant = step.watch.grant
    if step.now >= expires_at(step):
        grant.since = step.now
    for action in renewed:
        grant.spent.pop(action, None)
    step.note("renewed", actions=renewed, by=by)
    return renewed
