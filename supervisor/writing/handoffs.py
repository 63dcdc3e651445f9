"""Skill handoffs: whether a proposal is sent, held or rejected, and when a trigger makes one."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from ..model.commands import SUPERVISOR, Caller, Hold, Skill
from ..model.enums import Action, ErrorCode, HoldReason, Refusal, Source, State, Verdict, WhyHeld
from ..model.policy import Gap, Trigger
from ..model.step import Event, Step
from ..model.watch import Watch
from . import gates, writes
from .deltas import fingerprint

MOST_HOLDS = 5
FAILED_TEST_RUNS = 3

_unwarranted = partial(Refusal, ErrorCode.NOT_WARRANTED)


@dataclass(frozen=True)
class Proposal:
    name: str
    skill: Skill | None  # none: the agent has no skill of that name
    known: tuple[str, ...] = ()  # the skills that it has
    gap: str = ""  # in the proposer's words, or the name of what a trigger saw
    key: str | None = None


def propose(step: Step, proposal: Proposal, caller: Caller) -> Hold:
    """Return what was held or sent. A rejection is recorded, and raised."""

    def record(
        decision: Literal["send", "defer", "reject"], reason: str, hold: Hold | None = None
    ) -> None:
        step.note(
            Event.HANDOFF,
            caller,
            id=hold and hold.id,
            skill=proposal.name[:100],
            skillDigest=proposal.skill and proposal.skill.digest,
            fingerprint=hold and _fingerprint(step.watch, hold),
            gap=proposal.gap if caller is SUPERVISOR else "stated" if proposal.gap else "judged",
            attentionCost="high" if step.watch.progress.commands_running else "low",
            decision=decision,
            reason=reason,
        )

    try:
        hold = _warranted(step, proposal, caller)
    except Refusal as refusal:
        record("reject", refusal.why)
        raise
    why = HoldReason.NONE if caller.person else _why_held(step, hold, caller)
    if caller.person or why:
        step.watch.holds.append(hold := replace(hold, why=why))
        step.note(Event.HELD, caller, id=hold.id, skill=proposal.name)
        record("defer", why or "for_approval", hold)
    else:
        writes.reserve_handoff(step, hold, caller, proposal.key)
        record("send", "granted", hold)
    return hold


def envelope(watch: Watch, hold: Hold, gap: str) -> dict[str, object]:
    assert hold.skill
    return {
        "schema": "codex.thread_skill_handoff.v1",
        "handoff_id": hold.id,
        "payload_fingerprint": _fingerprint(watch, hold),
        "skill": hold.skill.name,
        "why_now": gap or None,
        "mechanism": hold.skill.description[:400],
        "already_present": False,
        "scope_effect": "none",
        "authority_effect": "none",
    }


def _fingerprint(watch: Watch, hold: Hold) -> str:
    return fingerprint(watch.thread_id, hold.id, hold.text)


def _warranted(step: Step, proposal: Proposal, caller: Caller) -> Hold:
    watch, skill = step.watch, proposal.skill
    if watch.source is not Source.CODEX:
        raise _unwarranted("skills_unknown")
    if skill is None:
        details = {"given": proposal.name[:80], "valid": list(proposal.known)}
        raise Refusal(ErrorCode.INVALID_ARGUMENT, "unknown_skill", **details)
    if watch.state is not State.PROGRESSING or watch.turn is None:
        allowed = [State.PROGRESSING]
        raise Refusal(ErrorCode.WRONG_STATE, "state", state=watch.state, allowed=allowed)
    if gates.out_of_reach(step, Action.STEER):
        raise _unwarranted("takes_no_steer")
    if not (proposal.gap or caller.person):  # only a person need not say why
        raise _unwarranted("no_gap")
    if skill.digest == "":
        raise _unwarranted("skill_unreadable", skill=skill.name)
    if _in_use(watch, skill):
        raise _unwarranted("skill_in_use", skill=skill.name)
    if any(hold.skill and hold.skill.name == skill.name for hold in watch.holds):
        raise _unwarranted("already_held")
    if len(watch.holds) >= MOST_HOLDS:
        raise _unwarranted("too_many_holds", most=MOST_HOLDS)
    hold_id, seen = step.moment.new_id(), caller is SUPERVISOR
    facts = {"id": hold_id, "skill": skill, "gap": proposal.gap, "seen": seen, "caller": caller}
    text = step.moment.word("skill_handoff", facts)
    # Another agent's reason is a thread's words, and may quote this one's.
    private = not (caller.person or seen)
    return Hold(hold_id, Action.STEER, watch.turn.id, text, caller.name, skill, private=private)


def _in_use(watch: Watch, skill: Skill) -> bool:
    """Whether the agent uses the skill, or may be about to get it."""
    unsettled = (w.hold for w in watch.writes if w.in_flight or w is watch.pending)
    coming = {hold.skill.name.casefold() for hold in unsettled if hold and hold.skill}
    return any(name.casefold() in {*coming, *watch.attempt.skills} for name in skill.names)


def drop_needless(step: Step) -> None:
    """Drop each held handoff whose skill the agent has begun to use."""
    for hold in list(step.watch.holds):
        if hold.skill and _in_use(step.watch, hold.skill):
            step.lapse(hold)


def _why_held(step: Step, hold: Hold, caller: Caller) -> WhyHeld:
    if problem := gates.grant_problem(step, Action.SEND_HANDOFF):
        return problem
    if hold.skill and hold.skill.digest is None:
        return HoldReason.SKILL_UNREAD
    try:
        gates.require_may_interrupt(step, Action.SEND_HANDOFF, caller)
    except Refusal:
        return HoldReason.NOT_NOW
    return HoldReason.NONE


# ---- triggers ----


def _shows(step: Step, gap: Gap) -> bool:
    watch = step.watch
    return {
        Gap.TESTS_FAILING: watch.progress.failed_tests_in_a_row >= FAILED_TEST_RUNS,
        Gap.ONLY_READING: watch.progress.only_reading,
        Gap.STALLED: watch.stall is not None,
        Gap.CHECK_FAILED: watch.verdict is Verdict.FAILED,
    }[gap]


def note_gaps(step: Step) -> None:
    watch, gaps = step.watch, {trigger.when for trigger in step.moment.rule.triggers}
    shown = [gap for gap in sorted(gaps) if watch.state is State.PROGRESSING and _shows(step, gap)]
    watch.attempt.gaps = {gap: watch.attempt.gaps.get(gap, step.now) for gap in shown}


def due_trigger(step: Step) -> Trigger | None:
    """Return a trigger that is due. Each fires once in an attempt, while no write is pending."""
    watch, attempt = step.watch, step.watch.attempt
    if attempt.end or watch.pending or not (watch.watched and step.moment.attached):
        return None
    for trigger in step.moment.rule.triggers:
        since = attempt.gaps.get(trigger.when)
        if since is None or trigger.key in attempt.triggered:
            continue
        if not (step.defer_until(since + step.moment.policy.after) or step.defer_while_present()):
            return trigger
    return None
