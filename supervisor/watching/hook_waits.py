"""When an agent that calls us is worth keeping waiting, and when it must be stopped."""

from ..acceptance import turn_ends
from ..model.commands import Write
from ..model.enums import Action
from ..model.pages import WAITS_ON_A_PERSON
from ..model.step import Step
from ..model.watch import AttemptEnd, Watch
from ..model.work import Phase
from ..writing import grants


def _granted(step: Step, action: Action) -> bool:
    """A spent grant counts, since a person can renew it."""
    open_to_writes = step.watch.watched and not step.watch.attempt.end
    return open_to_writes and grants.lack(step, action) is not grants.Lack.NOT_GRANTED


def _away(step: Step) -> bool:
    return step.moment.presence.away and not step.person_present


def for_answer(step: Step, only_when_away: bool) -> bool:
    return _granted(step, Action.ANSWER) and (_away(step) or not only_when_away)


def for_baseline(step: Step) -> bool:
    return isinstance(turn_ends.wanted_job(step), turn_ends.TakeBaseline)


def for_instruction(step: Step) -> bool:
    """Its turn has ended, and nothing can reach it once it is let go."""
    watch, end = step.watch, step.watch.end
    if any(write.in_flight and write.sent_as is Action.CONTINUE for write in watch.writes):
        return True
    if end and end.phase in (Phase.READING, Phase.VERIFYING, Phase.DUE):
        return _granted(step, Action.CONTINUE) and not step.person_present
    asked = any(p.cause.kind in WAITS_ON_A_PERSON and not p.outcome for p in watch.pages.values())
    replies = (Action.ANSWER, Action.CONTINUE, Action.APPROVE_HANDOFF)
    return asked and _away(step) and any(_granted(step, action) for action in replies)


def standing_abort(watch: Watch, unbidden: bool) -> Write | None:
    """The abort of this turn, or of an earlier one if no person began this: `unbidden`."""
    if watch.attempt.end is not AttemptEnd.ABORTED:
        return None
    aborts = [write for write in watch.writes if write.action is Action.ABORT]
    return aborts[-1] if aborts and (unbidden or aborts[-1].turn == watch.turn_id) else None
