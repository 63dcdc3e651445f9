"""Grants: the only permission to write, counted for each action and thread."""

from enum import StrEnum

from ..model.enums import Action, Verdict
from ..model.policy import Condition
from ..model.step import Step


class Lack(StrEnum):
    NOT_GRANTED = "not_granted"
    EXPIRED = "expired"
    SPENT = "spent"
    UNMET = "conditions_unmet"


RENEWABLE = (Lack.EXPIRED, Lack.SPENT)


def remaining(step: Step, action: Action) -> int:
    return max(0, step.moment.rule.allow.get(action, 0) - step.watch.grant.spent.get(action, 0))


def expires_at(step: Step) -> float:
    return step.watch.grant.since + step.moment.rule.expires


def lack(step: Step, action: Action) -> Lack | None:
    if not step.moment.rule.allow.get(action):
        return Lack.NOT_GRANTED
    if unmet(step, action):
        return Lack.UNMET
    return _run_out(step, action)


def unmet(step: Step, action: Action) -> list[Condition]:
    if not (wanted := step.moment.rule.conditions.get(action)):
        return []
    watch = step.watch
    met = {
        Condition.STALLED: watch.stall is not None,
        Condition.BREACH: bool(watch.guard.breaches),
        Condition.CHECK_FAILED: watch.verdict is Verdict.FAILED,
        Condition.CONTRACT: step.moment.contract is not None,
        Condition.AWAY: step.moment.presence.away,
    }
    return [condition for condition in wanted if not met[condition]]


def usable(step: Step, action: Action) -> bool:
    """A spent or expired grant counts, since a person can renew it."""
    return lack(step, action) in (None, *RENEWABLE)


def _run_out(step: Step, action: Action) -> Lack | None:
    if step.now >= expires_at(step):
        return Lack.EXPIRED
    return None if remaining(step, action) else Lack.SPENT


def charge(step: Step, action: Action) -> None:
    spent = step.watch.grant.spent
    spent[action] = spent.get(action, 0) + 1


def renew(step: Step, by: str) -> list[Action]:
    """Restore what is spent or expired, and leave the rest as it is."""
    renewed = [a for a, count in step.moment.rule.allow.items() if count and _run_out(step, a)]
    if not renewed:
        return []
    grant = step.watch.grant
    if step.now >= expires_at(step):
        grant.since = step.now
    for action in renewed:
        grant.spent.pop(action, None)
    step.note("renewed", actions=renewed, by=by)
    return renewed
