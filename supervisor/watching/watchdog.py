"""Notices a thread that makes no progress.

A stall is too long a time with no productive work. The watchdog steers once, waits, and then pages.
A loop is tool calls that bring nothing new, or a goal's turns that change nothing. It only pages.
"""

import zlib

from ..model.commands import WATCHDOG, Command
from ..model.enums import Action, Gate, Reason, Refusal, TurnStatus
from ..model.observations import Activity, Doing, ToolCall
from ..model.pages import LoopKind, Quiet, StallCause
from ..model.requests import RequestKind
from ..model.step import Event, Step
from ..model.verbs import Verb
from ..model.watch import Loop, Progress, Stall, Turn, Watch
from ..writing import gates, writes

LONGEST_BUILD = 2 * 3600  # a command that is busy and silent for longer may spin for ever
FAST_LOOP = 20  # this many repeats are a loop, however quickly they came
SLOW_LOOP = 5  # and so are this many, once they have taken as long as a stall does
KEPT_CALLS = 16  # different calls, and so the longest cycle that is seen as a loop
NOISY_FAILURES = 10  # of one command in a row, after which its output no longer counts as new


def record(step: Step, activity: Activity) -> None:
    _count_work(step, activity)
    if activity.call:
        _count_call(step, activity, activity.call)
    elif activity.doing in (Doing.WROTE, Doing.TESTED):  # its source cannot tell calls apart
        _something_new(step)


# ---- stalls ----


def _count_work(step: Step, activity: Activity) -> None:
    progress, doing = step.watch.progress, activity.doing
    progress.retrying = doing is Doing.RETRYING
    if progress.retrying:
        return
    progress.last_activity_at = step.now
    started = doing is Doing.STARTED_COMMAND
    progress.commands_running = max(0, progress.commands_running + started - activity.ends_command)
    progress.reads += doing is Doing.READ
    progress.reads_in_a_row += doing is Doing.READ
    progress.writes += doing is Doing.WROTE
    progress.tests += doing is Doing.TESTED
    progress.failures += activity.failed
    if doing is Doing.TESTED:
        progress.failed_tests_in_a_row = (progress.failed_tests_in_a_row + 1) * activity.failed
    step.watch.transitions += doing in (Doing.WROTE, Doing.TESTED)
    if doing in (Doing.PRINTING, Doing.WROTE, Doing.TESTED):
        progress.last_productive_at, progress.reads_in_a_row = step.now, 0
        progress.testing = doing is Doing.TESTED
        if step.watch.stall:
            step.note(Event.RECOVERED)
        restart(step)


def restart(step: Step) -> None:
    step.watch.progress.timed_from, step.watch.stall = step.now, None


def reset(step: Step) -> None:
    """Reset the counts and the stall timer, when a turn begins or ends."""
    progress = step.watch.progress
    progress.reads_in_a_row, progress.commands_running, progress.retrying = 0, 0, False
    progress.last_activity_at, progress.failed_tests_in_a_row = step.now, 0
    step.watch.transitions += 1
    step.watch.recent.command = ""
    restart(step)


def check(step: Step) -> None:
    watch, policy = step.watch, step.moment.policy
    waited, watch.progress.waiting = watch.progress.waiting, _has_a_page(watch)
    if waited and not watch.progress.waiting:
        restart(step)
    if watch.progress.waiting or not (watch.running and watch.in_sight and step.moment.attached):
        return
    if watch.stall is None:
        if step.defer_until(since := watch.progress.timed_from + step.stall) or wants_probe(step):
            return
        watch.stall = Stall(since, _stall_cause(watch.progress))
        watch.transitions, recent = watch.transitions + 1, watch.recent
        recent.stuck_on = recent.command or (recent.steps[-1].text if recent.steps else "")
        step.note(Event.NO_PROGRESS, cause=watch.stall.cause)
    grace = min(policy.steer_grace, step.moment.rule.stall or policy.steer_grace)
    stall, steer_at = watch.stall, watch.stall.since + policy.after
    if stall.exhausted or step.defer_while_present() or step.defer_until(steer_at):
        return
    may_steer = policy.steer_on_stall and not watch.attempt.watchdog_steered
    if may_steer and _act(step, stall, Verb.STEER):
        watch.attempt.watchdog_steered, stall.steered_at = True, step.now
    if stall.steered_at is None or not step.defer_until(stall.steered_at + grace):
        stall.exhausted = True
        if policy.abort_on_stall:
            _act(step, stall, Verb.ABORT)


def wants_probe(step: Step) -> bool:
    """Whether to ask, before calling it a stall, if a silent command is busy all the same."""
    watch, progress = step.watch, step.watch.progress
    silent_for = step.now - (progress.last_activity_at or 0)
    due = (
        step.now >= progress.timed_from + step.stall and progress.probed_for != progress.timed_from
    )
    stalls = watch.running and watch.in_sight and not (watch.stall or progress.waiting)
    return bool(progress.commands_running and due and stalls and silent_for < LONGEST_BUILD)


def probed(step: Step, timed_from: float, busy: bool) -> None:
    if busy:
        restart(step)
    else:
        step.watch.progress.probed_for = timed_from


def _has_a_page(watch: Watch) -> bool:
    """Whether the thread waits for an answer or loops. A stall would only repeat that page."""
    loop = watch.repeats.loop
    page = loop and watch.pages.get(loop.key)
    asks = any(request.kind is not RequestKind.MESSAGE for request in watch.requests.values())
    return asks or bool(loop and not (page and page.quiet is Quiet.DISMISSED))


def _act(step: Step, stall: Stall, verb: Verb) -> bool:
    action = Action(verb)
    if not gates.granted(step, action) or gates.out_of_reach(step, action):
        return False
    try:
        writes.reserve(step, Command(verb, reason=Reason.STALE_PROGRESS), WATCHDOG)
    except Refusal as refusal:
        missing = list(gates.missing_gates(step, action, action, WATCHDOG))
        if missing == [Gate.AUTHORIZATION]:
            stall.stopped = action
        step.note(Event.REFUSED, verb=verb, code=refusal.code, missing=missing, by=WATCHDOG.name)
        return False
    return True


def _stall_cause(progress: Progress) -> StallCause:
    if progress.retrying:
        return StallCause.MODEL_UNREACHABLE
    if progress.commands_running:
        return StallCause.COMMAND_SILENT
    if progress.only_reading:
        return StallCause.ONLY_READING
    return StallCause.NO_RECENT_WORK if progress.last_productive_at else StallCause.NO_WORK_YET


# ---- loops ----


def _count_call(step: Step, activity: Activity, call: ToolCall) -> None:
    repeats = step.watch.repeats
    key, counted = call.digest, activity.doing is not Doing.PRINTING
    if counted:
        failing = str(zlib.crc32(ascii(call.text).encode())) if activity.failed else ""
        in_a_row = repeats.failures + 1 if failing == repeats.failing else 1
        repeats.failing, repeats.failures = failing, in_a_row if failing else 0
        key = failing if repeats.failures > NOISY_FAILURES and not repeats.counts.get(key) else key
    if key not in repeats.counts:
        _something_new(step)
        repeats.counts = dict([*repeats.counts.items(), (key, 0)][-KEPT_CALLS:])
    if counted:
        repeats.counts[key] += 1
        times = repeats.counts[key]
        kind = LoopKind.FAILING if activity.failed else LoopKind.POLLING
        _check_for_loop(step, times, kind, call.text, shown=max(times, repeats.failures))


def turn_ended(step: Step, turn: Turn) -> None:
    repeats = step.watch.repeats
    if not (step.watch.goal_active and turn.status is TurnStatus.COMPLETED):
        step.watch.forget_repeats(step.now)
    elif repeats.progressed_in != turn.id:
        repeats.turns += 1
        _check_for_loop(step, repeats.turns, LoopKind.GOAL, turn.last_words, shown=repeats.turns)


def _something_new(step: Step) -> None:
    repeats = step.watch.repeats
    repeats.counts, repeats.turns, repeats.loop = dict.fromkeys(repeats.counts, 0), 0, None
    repeats.since, repeats.progressed_in = step.now, step.watch.turn_id


def _check_for_loop(step: Step, times: int, kind: LoopKind, text: str, shown: int) -> None:
    watch, repeats = step.watch, step.watch.repeats
    repeats.since = repeats.since or step.now
    lasted = step.now - repeats.since
    looping = times >= FAST_LOOP or (times >= SLOW_LOOP and lasted >= step.stall)
    paged_as_a_stall = watch.stall and watch.stall.exhausted
    if looping and not (repeats.loop or paged_as_a_stall):
        repeats.loop = Loop(step.moment.new_id(), kind, text, shown)
        watch.transitions += 1
        step.note(Event.NO_PROGRESS, cause="loop")
