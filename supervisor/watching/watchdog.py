"""The stall watchdog: no productive evidence for too long, one steer, a grace, then a person."""

from ..model.commands import WATCHDOG, Command, Verb
from ..model.enums import Action, Gate, Reason, Refusal
from ..model.observations import Activity, Doing
from ..model.pages import Quiet
from ..model.requests import RequestKind
from ..model.step import Step
from ..model.watch import Stall, Watch
from ..writing import gates, grants, writes

EXCESSIVE_READS = 8
_PRODUCTIVE = (Doing.PRINTING, Doing.WROTE, Doing.TESTED)


def record(step: Step, activity: Activity) -> None:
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
    if doing in _PRODUCTIVE:
        progress.last_productive_at, progress.reads_in_a_row = step.now, 0
        progress.testing = doing is Doing.TESTED
        if step.watch.stall:
            step.note("recovered")
        restart(step)


def restart(step: Step) -> None:
    step.watch.progress.timed_from, step.watch.stall = step.now, None


def reset(step: Step) -> None:
    """A turn has begun or ended."""
    progress = step.watch.progress
    progress.reads_in_a_row, progress.commands_running, progress.retrying = 0, 0, False
    progress.last_activity_at, progress.failed_tests_in_a_row = step.now, 0
    step.watch.transitions += 1
    restart(step)


def check(step: Step) -> None:
    watch, policy = step.watch, step.moment.policy
    waited, watch.progress.waiting = watch.progress.waiting, _has_a_page(watch)
    if waited and not watch.progress.waiting:
        restart(step)
    if watch.progress.waiting or not (watch.running and watch.in_sight and step.moment.attached):
        return
    if watch.stall is None:
        if not step.reached(watch.progress.timed_from + policy.stall):
            return
        watch.stall = Stall(watch.progress.timed_from + policy.stall, _cause(step))
        watch.transitions += 1
        step.note("no_progress", cause=watch.stall.cause)
    stall = watch.stall
    if stall.exhausted or step.person_present or not step.reached(stall.since + policy.after):
        return
    if (
        policy.steer_on_stall
        and not watch.attempt.watchdog_steered
        and _act(step, stall, Verb.STEER)
    ):
        watch.attempt.watchdog_steered, stall.steered_at = True, step.now
    if stall.steered_at is None or step.reached(stall.steered_at + policy.steer_grace):
        stall.exhausted = True
        if policy.abort_on_stall and _act(step, stall, Verb.ABORT):
            stall.cause = "aborted"


def _has_a_page(watch: Watch) -> bool:
    """It waits for an answer, or is in a loop, so a stall would tell of the same again."""
    loop = watch.repeats.loop
    page = loop and watch.pages.get(loop.key)
    asks = any(request.kind is not RequestKind.MESSAGE for request in watch.requests.values())
    return asks or bool(loop and not (page and page.quiet is Quiet.DISMISSED))


def _act(step: Step, stall: Stall, verb: Verb) -> bool:
    action = Action(verb)
    if not grants.usable(step, action) or gates.out_of_reach(step, action):
        return False
    try:
        writes.reserve(step, Command(verb, reason=Reason.STALE_PROGRESS), WATCHDOG)
    except Refusal as refusal:
        missing = gates.missing_gates(step, action, action, WATCHDOG)
        if list(missing) == [Gate.AUTHORIZATION]:
            stall.stopped = action
        step.note("refused", verb=verb, code=refusal.code, missing=list(missing), by=WATCHDOG.name)
        return False
    return True


def _cause(step: Step) -> str:
    progress = step.watch.progress
    if progress.retrying:
        return "model_unreachable"
    if progress.commands_running:
        return "command_silent"
    if progress.reads_in_a_row >= EXCESSIVE_READS:
        return "excessive_read_only"
    return "no_productive_timeout" if progress.last_productive_at else "no_productive_ever"
