"""What an operator can do to a watch without writing to its agent."""

from dataclasses import replace

from ..acceptance import verdicts
from ..model.commands import Caller
from ..model.enums import ErrorCode, Refusal, State
from ..model.pages import Outcome, Page, Quiet, Resolution
from ..model.step import Event, Step
from ..model.task import TaskPhase
from ..model.watch import Binding, Grant, Guard
from ..model.work import Bounds, WorkEvent


def dismiss(step: Step, caller: Caller, page_id: str | None = None) -> None:
    """Close one page. With no `page_id`, close them all and stop waiting for the last write."""
    watch = step.watch
    pages = [page for page in watch.pages.values() if page_id in (None, page.id)]
    if page_id and not pages:
        raise Refusal(ErrorCode.WRONG_STATE, "stale", state=watch.state)
    for page in pages:
        cause = page.cause
        if page.outcome is None:
            page.quiet = Quiet.DISMISSED
            step.close(page, Outcome(Resolution.DISMISSED, caller.name))
        if cause.hold in watch.holds:
            watch.holds.remove(cause.hold)
        if (request := cause.request) and not request.holds_turn:
            watch.requests.pop(request.key, None)
            asked_in = watch.earlier if watch.turn and watch.turn.tentative else watch.turn
            if asked_in and not request.mid_turn:
                asked_in.handled = True
    if page_id is None:
        watch.revisions.conflicts = []
        if watch.turn and watch.deciding:
            watch.turn.handled = True
    keys = {page.cause.key for page in pages}
    for write in watch.writes:
        write.dismissed |= page_id is None or f"write:{write.id}" in keys
    step.note(Event.DISMISSED, caller)


def show(step: Step, page: Page) -> None:
    """Record that the page is shown on request, and reopen it if it was dismissed."""
    page.seen_at = page.seen_at or step.now
    if page.outcome:
        page.outcome = page.quiet = None
        page.posted_at, page.reminded_at = page.posted_at or step.now, step.now
        step.redraw(page)


def snooze(step: Step, caller: Caller, page_id: str | None, until: float) -> None:
    """Hold one page's reminders and escalations, or all pages', and post it again at `until`."""
    watch = step.watch
    pages = [page for page in watch.open_pages if page_id in (None, page.id) and page.snoozable]
    if not pages:
        why = "stale" if page_id else "nothing_to_snooze"
        raise Refusal(ErrorCode.WRONG_STATE, why, state=watch.state)
    for page in pages:
        page.snoozed_until = until
        step.redraw(page)
    step.note(Event.SNOOZED, caller)


def mute(step: Step, caller: Caller, until: float) -> None:
    step.watch.muted_until = until
    step.note(Event.MUTED if until > step.now else Event.UNMUTED, caller)


def bind(step: Step, caller: Caller, contract: str | None, passes: tuple[str, ...]) -> None:
    watch = step.watch
    if watch.task and (watch.task.closed or not (contract or passes)):
        raise Refusal(ErrorCode.NOT_WARRANTED, "is_a_task", task=watch.task.id)
    before = watch.contract_name, watch.passes
    if (contract or before[0], passes or before[1]) != before:
        # The baseline stays: a new contract is no reason to forgive what was done before it.
        watch.contract_name, watch.passes = contract or before[0], passes or before[1]
        watch.work = replace(watch.work, stage=None, passed=[], accepted=None, bounds=Bounds())
        watch.work.waived, watch.work.steps_verified = (), []
        if watch.turn:
            watch.turn.verified = None
        if watch.turn and watch.turn.end:
            watch.turn.handled, watch.holds = True, []
    if not watch.watched:
        watch.grant = Grant(step.now)
    # Work may have been done with nobody looking: before any watch, or before any contract.
    if not (watch.watched and watch.cwd) or (watch.turn and watch.work.baseline_for is None):
        watch.work.track(WorkEvent.UNSEEN)
    watch.binding = Binding.MANUAL
    watch.open_attempt()
    step.note(Event.WATCHED, caller)


def release(step: Step, caller: Caller) -> None:
    if step.watch.task and not step.watch.task.closed:
        raise Refusal(ErrorCode.NOT_WARRANTED, "is_a_task", task=step.watch.task.id)
    _lose_track(step, Binding.RELEASED)
    step.note(Event.UNWATCHED, caller)


def follow_config(step: Step, binding: Binding) -> None:
    """Start afresh after a watch rule was added or removed, so that nothing old pages."""
    _lose_track(step, binding)
    step.watch.work.track(WorkEvent.UNSEEN)


def _lose_track(step: Step, binding: Binding) -> None:
    watch = step.watch
    watch.binding, watch.turn, watch.earlier, watch.stall = binding, None, None, None
    watch.forget_repeats(step.now)
    watch.requests, watch.holds, watch.guard = {}, [], Guard(looks=watch.guard.looks)
    for write in watch.writes:
        write.dismissed = True


def ask_for_checks(step: Step, seen_turn: str | None) -> None:
    watch = step.watch
    if step.moment.contract is None or not watch.watched:
        raise Refusal(ErrorCode.NOT_WARRANTED, "no_contract")
    if watch.task and watch.task.phase is not TaskPhase.STARTED:
        raise Refusal(
            ErrorCode.WRONG_STATE, "task_state", task=watch.task.id, phase=watch.task.phase
        )
    if seen_turn not in (None, watch.turn_id):
        raise Refusal(ErrorCode.WRONG_STATE, "stale", state=watch.state)
    if watch.turn is None or watch.running or not watch.in_sight:
        raise Refusal(ErrorCode.WRONG_STATE, "no_ended_turn", state=watch.state)
    if watch.state is State.TERMINAL:
        work = watch.work
        watch.turn.verified = work.verification
        if work.steps_verified:
            *work.passed, work.stage = work.steps_verified
        watch.open_attempt()
    watch.drop_questions()
    verdicts.recheck(step, "asked")
