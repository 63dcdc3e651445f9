"""Keeps a thread's pages in line with its state.

After every step, `causes` lists what a person should know of, and `reconcile` opens, delays or
closes pages to match. Pages never follow from events, so a missed or repeated event does no harm.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from ..acceptance.verdicts import has_automation
from ..mining.operations import approval_facts
from ..model.commands import WATCHDOG
from ..model.enums import Action, Delivery, Failure, Sight, State, TurnStatus, Verdict
from ..model.pages import (
    ENDINGS,
    NEEDS_A_PERSON,
    WAITS_ON_A_PERSON,
    Cause,
    Outcome,
    Page,
    PageKind,
    Quiet,
    Resolution,
    StallCause,
    Variant,
    WriteProblem,
)
from ..model.requests import APPROVALS, RequestKind
from ..model.step import Event, Post, Remind, Step
from ..model.task import PAGED_WAITS, TaskPhase, Wait
from ..model.verbs import Verb
from ..model.watch import AttemptEnd, Turn, Watch
from ..model.work import EndReason, Phase
from ..writing import gates
from .calendar import next_time, window_end

LOST_GRACE = 5  # a daemon that restarts is back, and has picked its turns up, within this
NO_CODEX_GRACE = 20
SUMMARY_SOON = 3 * 3600

_ACCOUNT_WIDE = (Failure.USAGE_LIMIT, Failure.LOGIN, Failure.ACCOUNT)
_PAGES_WHILE_PRESENT = {PageKind.APPROVAL, PageKind.INPUT, PageKind.FAILED}
_PAGES_IN_QUIET_HOURS = {*_PAGES_WHILE_PRESENT, PageKind.QUESTION}
_NOT_ABOUT_AN_ENDING = {PageKind.LOST, PageKind.STALLED, PageKind.LOOP, PageKind.UNDELIVERED}
_KIND_FOR_REQUEST = dict.fromkeys(APPROVALS, PageKind.APPROVAL) | {
    RequestKind.QUESTION: PageKind.QUESTION,
    RequestKind.MESSAGE: PageKind.QUESTION,
}
_KIND_FOR_VERDICT: dict[Verdict | None, PageKind] = {
    Verdict.VERIFIED: PageKind.VERIFIED,
    Verdict.NEEDS_REVIEW: PageKind.REVIEW,
    Verdict.FAILED: PageKind.REJECTED,
}
_ACTIONS = {
    PageKind.APPROVAL: (Action.ANSWER, Action.APPROVE_FOR_THREAD, Action.ABORT),
    PageKind.INPUT: (Action.ANSWER, Action.ABORT),
    PageKind.QUESTION: (Action.ANSWER, Action.CONTINUE),
    PageKind.HANDOFF: (Action.APPROVE_HANDOFF,),
    PageKind.FAILED: (Action.CONTINUE, Action.INSTRUCT),
    PageKind.STALLED: (Action.STEER, Action.ABORT),
    PageKind.LOOP: (Action.STEER, Action.ABORT),
    PageKind.ENDED: (Action.CONTINUE, Action.INSTRUCT),
    PageKind.VERIFIED: (Action.INSTRUCT,),
    PageKind.REJECTED: (Action.CONTINUE, Action.INSTRUCT),
}
_USUAL_RESOLUTION = {
    PageKind.LOST: Resolution.FOUND,
    PageKind.LOOP: Resolution.LOOP_ENDED,
    PageKind.HANDOFF: Resolution.LAPSED,
    PageKind.BREACH: Resolution.UNDONE,
    PageKind.UNDELIVERED: Resolution.SETTLED,
    PageKind.TASK: Resolution.SETTLED,
}


def reconcile(step: Step) -> None:
    watch, pages = step.watch, step.watch.pages
    current = {cause.key: cause for cause in causes(step)} if watch.watched else {}
    # A tentative turn may be only the owner's shell command, so the last turn's pages stay.
    tentative = watch.watched and watch.turn and watch.turn.tentative
    for key in [key for key in pages if key not in current]:
        if not tentative or pages[key].cause.kind in _NOT_ABOUT_AN_ENDING:
            _close(step, pages.pop(key))
    for key, cause in current.items():
        if key not in pages:
            pages[key] = Page(step.moment.new_id(), cause)
        if not pages[key].outcome:
            _update(step, pages[key], cause)
    _count_waiting(step)


# ---- what a person should know of ----


def causes(step: Step) -> Iterator[Cause]:
    watch, now = step.watch, step.now
    for request in watch.requests.values():
        key, kind = f"request:{request.key}", _KIND_FOR_REQUEST.get(request.kind, PageKind.INPUT)
        ended = request.mid_turn and not watch.running
        asks = request.kind is RequestKind.QUESTION
        detail = watch.end.why if watch.end and asks else request.kind
        caveat = None
        if asks and watch.turn and request.key == f"last-words:{watch.turn.id}":
            caveat, detail = watch.turn.caveat, EndReason.DANGER if watch.turn.risky else detail
        yield Cause(key, kind, now, detail, request=request, turn_ended=ended, caveat=caveat)
    for hold in watch.holds:
        yield Cause(f"hold:{hold.id}", PageKind.HANDOFF, now, hold=hold, prompt=not hold.why)
    for reason, breach in watch.guard.breaches.items():
        key, paths = breach.key(reason), "\n".join(breach.paths)
        yield Cause(key, PageKind.BREACH, breach.since, reason, paths, count=breach.total)

    lost = partial(Cause, f"unseen:{watch.turn_id}", PageKind.LOST, watch.sight_since, watch.sight)
    if watch.sight is Sight.UNRESPONSIVE:
        yield lost()
    elif watch.sight is Sight.HOST_LOST and watch.running:
        yield lost(grace=LOST_GRACE, shared=f"lost:{watch.link}")
    if turn := watch.turn:
        if loop := watch.repeats.loop:
            yield Cause(loop.key, PageKind.LOOP, now, loop.kind, loop.text, count=loop.times)
        if (stall := watch.stall) and stall.exhausted and not _aborted_for_it(watch, turn):
            key, on = f"stalled:{turn.id}:{stall.since}", watch.recent.stuck_on
            yield Cause(key, PageKind.STALLED, stall.since, stall.cause, on, action=stall.stopped)
        yield from _ended_turn(step, turn)
    yield from _writes(step)
    if (task := watch.task) and (problem := task.problem):
        key, asked = f"task:{problem.id}", problem.promoting
        yield Cause(key, PageKind.TASK, now, problem.obstacle, problem.detail, prompt=asked)
    elif task and task.phase is TaskPhase.WAITING and task.waits in PAGED_WAITS:
        grace = NO_CODEX_GRACE if task.waits is Wait.NO_CODEX else 0
        yield Cause(f"task:{task.waits}", PageKind.TASK, now, task.waits, grace=grace)


def _aborted_for_it(watch: Watch, turn: Turn) -> bool:
    """The watchdog's abort has a page of its own. If it goes astray, the stall still stands."""
    return any(
        (write.action, write.caller, write.turn) == (Action.ABORT, WATCHDOG, turn.id)
        and (write.in_flight or write.delivery is Delivery.DELIVERED)
        for write in watch.writes
    )


def _ended_turn(step: Step, turn: Turn) -> Iterator[Cause]:
    watch, end = step.watch, turn.end if turn.end and has_automation(step, turn.end) else None
    if turn.handled or turn.ended_at is None or (end and end.phase is not Phase.SETTLED):
        return
    why = end.why if end else EndReason.BACKGROUND_WORK if turn.waits else EndReason.NONE
    grace = step.stall if why is EndReason.BACKGROUND_WORK else 0
    ended = partial(Cause, since=turn.ended_at, detail=why, excerpt=turn.last_words, grace=grace)
    failed = partial(Cause, kind=PageKind.FAILED, since=turn.ended_at)
    if end and end.verification:
        kind = _KIND_FOR_VERDICT.get(end.verdict, PageKind.ENDED)
        yield ended(f"{kind}:{end.id}", kind, verification=end.verification)
    elif turn.failure is Failure.CUT:
        shared = f"cut:{watch.link}"
        yield failed(f"lost:{turn.id}", detail=Failure.CUT, grace=LOST_GRACE, shared=shared)
    elif turn.status is TurnStatus.FAILED:
        failure = turn.failure or Failure.OTHER
        shared = f"{failure}:{watch.link}" if failure in _ACCOUNT_WIDE else None
        yield failed(f"failed:{turn.id}", detail=failure, excerpt=turn.last_words, shared=shared)
    elif turn.status is TurnStatus.COMPLETED and f"last-words:{turn.id}" not in watch.requests:
        yield ended(f"ended:{turn.id}", PageKind.ENDED, caveat=turn.caveat)


def _writes(step: Step) -> Iterator[Cause]:
    watch = step.watch
    for write in watch.writes:
        by_watchdog, by_person = write.caller == WATCHDOG, write.caller.person
        if write.dismissed or (by_watchdog and write.action is Action.STEER):
            continue  # the stall's own page covers the watchdog's steer
        if write.action is Action.START and write.turn is None:
            continue  # the task starts again, or has its own page
        if write.why == "overtaken" and not by_person and write.turn != watch.turn_id:
            continue  # a person's input wins over automation, which is no news to them
        cause = partial(Cause, f"write:{write.id}")
        delivered = write.delivery is Delivery.DELIVERED
        ended_attempt = write is watch.writes[-1] and watch.attempt.end is AttemptEnd.ABORTED
        if write.why:
            why = WriteProblem(f"{write.delivery}:{write.why}")
            yield cause(PageKind.UNDELIVERED, step.now, why, action=write.action, prompt=by_person)
        elif delivered and by_watchdog:
            yield cause(PageKind.STALLED, write.at, StallCause.ABORTED)
        elif delivered and write.caller.another_agent and ended_attempt:
            # Only a person can start the thread again, and no person asked to stop it.
            yield cause(PageKind.ENDED, write.at, Variant.AGENT_ABORT)


def _offers(step: Step, cause: Cause) -> tuple[Action, ...]:
    """The writes with which a person could deal with the cause."""
    request = cause.request
    answerable = request and (request.deniable or request.takes_words) and not request.keyboard_only
    return tuple(
        action
        for action in _suitable_actions(step.watch, cause)
        if gates.granted(step, action)
        and gates.NEEDS[cause.sent_as(action)] in step.capabilities
        and (gates.opens_an_attempt(action, cause.sent_as(action)) or not step.watch.attempt.end)
        and (action is not Action.ANSWER or answerable)
        and (
            action is not Action.APPROVE_FOR_THREAD
            or (answerable and request and request.for_thread)
        )
    )


def _task_offers(watch: Watch, cause: Cause) -> tuple[Verb, ...]:
    task, kind = watch.task, cause.kind
    if task is None or task.phase not in (TaskPhase.WAITING, TaskPhase.STARTED):
        return ()
    if kind is PageKind.VERIFIED:
        return () if task.problem else (Verb.PROMOTE, Verb.REOPEN, Verb.QUEUE_DROP)
    if kind is PageKind.TASK and task.problem and task.problem.promoting:
        again = () if task.problem.obstacle.is_a_clash else (Verb.PROMOTE,)
        return *again, Verb.REOPEN, Verb.QUEUE_DROP
    stopped = kind is PageKind.TASK and task.stuck
    if (stopped or kind in ENDINGS or cause.action is Action.START) and not watch.running:
        return Verb.REOPEN, Verb.QUEUE_DROP
    return (Verb.QUEUE_DROP,) if kind in (PageKind.TASK, PageKind.REVIEW) else ()


def _suitable_actions(watch: Watch, cause: Cause) -> tuple[Action, ...]:
    if cause.kind is PageKind.TASK:
        return (Action.ABORT,) if watch.running else ()
    if watch.task and cause.kind in ENDINGS:  # a reply reopens it
        return () if cause.kind is PageKind.VERIFIED else (Action.CONTINUE,)
    if cause.kind is PageKind.BREACH and watch.running:
        return (Action.STEER, Action.ABORT) if watch.state is State.PROGRESSING else (Action.ABORT,)
    if cause.kind is PageKind.UNDELIVERED and cause.action is Action.ABORT:
        return (Action.ABORT,)
    if cause.kind is PageKind.LOOP and not (watch.running or watch.goal_active):
        return (Action.ABORT,)  # it is a sub-agent's, and no turn is there to steer
    if cause.request and not cause.request.blocking:
        return (Action.ANSWER,)
    if cause.hold and cause.hold.action is Action.CONTINUE:
        return Action.APPROVE_HANDOFF, Action.CONTINUE
    return _ACTIONS.get(cause.kind, ())


# ---- when a page is posted, repeated and closed ----


def _update(step: Step, page: Page, cause: Cause) -> None:
    cause, offers = replace(cause, since=page.cause.since), _offers(step, cause)
    takes_note = cause.kind is PageKind.REVIEW and step.moment.rule.steer_notes
    now = cause, offers, _task_offers(step.watch, cause), takes_note
    if now != (page.cause, page.offers, page.task_offers, page.takes_note):
        page.cause, page.offers, page.task_offers, page.takes_note = now
        step.redraw(page)
    if page.posted_at is None and page.quiet is not Quiet.SUMMARISED and not page.snoozed_until:
        _post_when_due(step, page)
    if page.snoozed_until:
        _end_snooze(step, page)
    if page.posted_at is not None and not page.snoozed_until:
        _escalate(step, page, page.repeated_at or page.posted_at)
        _remind(step, page, page.reminded_at or page.posted_at)


def _post_when_due(step: Step, page: Page) -> None:
    cause, quiet = page.cause, _why_quiet(step, page)
    if quiet is None:
        page.posted_at, page.seen_at = step.now, page.seen_at or step.now
        page.maybe_repeat = _began_at(step.watch, cause) <= step.moment.unsure_until
        asked = approval_facts(cause.request)
        step.note(Event.PAGED, page=page.id, kind=cause.kind, detail=cause.detail, **asked)
        step.effects.append(Post(page))
    elif quiet is not page.quiet:
        step.note(Event.QUIET, page=page.id, kind=cause.kind, why=quiet)
    page.quiet = quiet


def _began_at(watch: Watch, cause: Cause) -> float:
    """Some causes arise only a while after the silence or the ending that they tell of."""
    if cause.kind is PageKind.STALLED and watch.turn:  # its timer starts again at each look
        return max(watch.turn.started_at or 0, watch.progress.last_productive_at or 0)
    if cause.kind in (PageKind.HANDOFF, PageKind.QUESTION) and watch.turn:
        return min(cause.since, watch.turn.ended_at or cause.since)
    return cause.since


def _why_quiet(step: Step, page: Page) -> Quiet | None:
    watch, policy, cause = step.watch, step.moment.policy, page.cause
    if step.defer_until(max(watch.muted_until, step.moment.presence.muted_until)):
        return Quiet.MUTED
    if cause.prompt:
        return None
    # An active goal starts the next turn by itself. If that takes as long as a stall, it will not.
    goal_goes_on = cause.kind in (PageKind.ENDED, PageKind.QUESTION) and not cause.mid_turn
    if watch.goal_active and goal_goes_on and step.defer_until(cause.since + step.stall):
        return Quiet.GOAL
    if cause.kind not in _PAGES_WHILE_PRESENT and step.defer_while_present():
        return Quiet.PRESENT
    if step.defer_until(cause.since + policy.after):
        return Quiet.AFTER
    if step.defer_until(cause.since + cause.grace):
        return Quiet.GRACE
    if cause.kind not in _PAGES_IN_QUIET_HOURS and _defer_for_quiet_hours(step, page):
        return Quiet.QUIET_HOURS
    return None


def _defer_for_quiet_hours(step: Step, page: Page) -> bool:
    """Wait out quiet hours. A page that they held also waits for a summary that follows soon."""
    policy = step.moment.policy
    if end := window_end(step.now, policy.quiet_hours, policy.timezone):
        return step.defer_until(end)
    if page.quiet is not Quiet.QUIET_HOURS:
        return False
    # Looking back a minute lets a summary that is due just now take the page.
    summary = next_time(step.now - 60, policy.summary_at, policy.timezone)
    if summary is None or summary - step.now > SUMMARY_SOON:
        return False
    return step.defer_until(summary + 60)


def _end_snooze(step: Step, page: Page) -> None:
    if not (step.defer_until(page.snoozed_until) or _why_quiet(step, page)):
        page.snoozed_until, page.posted_at, page.quiet = 0, page.posted_at or step.now, None
        step.note(Event.PAGED, page=page.id, kind=page.cause.kind, detail="after its snooze")
        _post_again(step, page, escalated=False)


def _escalate(step: Step, page: Page, last: float) -> None:
    rest = step.moment.rule.escalations[page.escalations :]
    if not rest or page.cause.kind not in NEEDS_A_PERSON:
        return
    if not (step.defer_until(last + rest[0].after) or _why_quiet(step, page)):
        page.escalations += 1
        step.note(Event.ESCALATED, page=page.id, kind=page.cause.kind)
        _post_again(step, page, escalated=True)
        _escalate(step, page, step.now)  # which sets the timer for the next


def _post_again(step: Step, page: Page, escalated: bool) -> None:
    page.repeats, page.repeated_at, page.reminded_at = page.repeats + 1, step.now, step.now
    step.redraw(page)
    step.effects.append(Post(page, escalated))


def _remind(step: Step, page: Page, last: float) -> None:
    policy = step.moment.policy
    if page.cause.kind not in WAITS_ON_A_PERSON or page.reminders >= policy.reminders:
        return
    if step.defer_until(last + policy.remind) or not step.watch.in_sight or _why_quiet(step, page):
        return
    page.reminders, page.reminded_at = page.reminders + 1, step.now
    step.note(Event.REMINDED, page=page.id, kind=page.cause.kind)
    step.effects.append(Remind(page))
    _remind(step, page, step.now)  # which sets the timer for the next


def _close(step: Step, page: Page) -> None:
    outcome = page.outcome or Outcome(_resolution(step.watch, page.cause))
    if page.outcome is None:
        step.close(page, outcome)
    facts = {"page": page.id, "kind": page.cause.kind, **vars(outcome)}
    if page.posted_at is None:
        step.note(Event.QUIET, **facts, why=Quiet.DEALT_WITH)
    else:
        step.note(Event.CLOSED, **facts)


def _resolution(watch: Watch, cause: Cause) -> Resolution:
    """Why the cause has gone, when no command dealt with it."""
    kind, hold = cause.kind, cause.hold
    if not watch.watched:
        return Resolution.UNWATCHED
    if kind is PageKind.TASK and watch.task and watch.task.phase is TaskPhase.PROMOTING:
        return Resolution.VERIFYING
    if kind in (PageKind.APPROVAL, PageKind.INPUT):
        return Resolution.WITHDRAWN
    verifying = watch.end and watch.end.phase is Phase.VERIFYING
    if verifying and not watch.running and kind is not PageKind.BREACH:
        return Resolution.VERIFYING
    if kind is PageKind.LOST and watch.turn and watch.turn.failure is Failure.CUT:
        return Resolution.CUT
    if kind is PageKind.STALLED:
        return Resolution.RECOVERED if watch.running else Resolution.TURN_ENDED
    if hold and hold.skill and watch.running and hold.turn == watch.turn_id:
        return Resolution.TAKEN_UP
    return _USUAL_RESOLUTION.get(kind, Resolution.MOVED_ON)


def _count_waiting(step: Step) -> None:
    tally, waiting = step.watch.tally, step.watch.waits_on_a_person
    if waiting and tally.waiting_since is None:
        tally.waiting_since = step.now
    elif not waiting and tally.waiting_since is not None:
        tally.waited += max(0, step.now - tally.waiting_since)
        tally.waiting_since = None
