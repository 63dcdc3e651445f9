"""A task's way from the queue to its base. In between, it is a thread like any other."""

from contextlib import suppress
from dataclasses import replace

from ..acceptance.turn_ends import UNKNOWN_RESET
from ..model.commands import SUPERVISOR, Caller, Command
from ..model.enums import Action, Delivery, ErrorCode, Failure, Reason, Refusal, State, Verdict
from ..model.evidence import TAMPERING, Baseline, Checks, Verification
from ..model.pages import Outcome, Resolution
from ..model.policy import Contract, Policy
from ..model.step import Event, Step
from ..model.task import Obstacle, Obstructed, Task, TaskPhase, TaskProblem, Wait
from ..model.verbs import Verb
from ..model.watch import AttemptEnd, Grant, Guard, Watch
from ..model.work import Bounds, Work
from ..writing import gates, writes
from .scheduling import night_began

START_TRIES = 3
START_LAG = 3  # a message that Codex has taken shows in its thread well within this


def finish_line(watch: Watch, contract: Contract, policy: Policy) -> Contract:
    """Add what this one thread was asked for to its contract."""
    checks = replace(contract.checks, passes=(*contract.checks.passes, *watch.passes))
    if (task := watch.task) is None:
        return replace(contract, checks=checks)
    # Promote makes the commit, which a sandboxed agent cannot do.
    checks = replace(checks, committed=False, new_commit=False)
    checks = replace(checks, needs_proof=checks.needs_proof or task.proof)
    budgets = filter(None, (contract.token_budget, policy.queue.task_tokens))
    return replace(contract, checks=checks, token_budget=min(budgets, default=None))


def task_of(watch: Watch) -> Task:
    if watch.task is None:
        raise Refusal(ErrorCode.NOT_WARRANTED, "no_task")
    return watch.task


# ---- what follows from time and from the thread ----


def advance(step: Step) -> None:
    watch, task = step.watch, step.watch.task
    if task is None:
        return
    used, task.counted = (watch.total_tokens or 0) - task.counted, watch.total_tokens or 0
    if used > 0:
        night = night_began(step.moment.policy, step.now)
        task.night_tokens = used + (task.night_tokens if task.night == night else 0)
        task.night, task.tokens = night, task.tokens + used
    if (turn := watch.turn) and turn.failure is Failure.USAGE_LIMIT:
        ended_at, known = turn.ended_at or 0, (step.moment.limit_resets_at or 0, task.limit_until)
        task.limit_until = next((at for at in known if at > ended_at), ended_at + UNKNOWN_RESET)
    elif turn and turn.ended_at:
        task.limit_until = 0
    if not task.closed and watch.running and not (turn and turn.tentative):
        _at_work(step, task)
    elif task.phase is TaskPhase.STARTED and turn is None:
        _start_again_if_lost(step, task)


def _at_work(step: Step, task: Task) -> None:
    """A turn runs, be it from our message or from a person at the keyboard."""
    watch, budget = step.watch, step.contract.token_budget
    over = budget is not None and watch.work.bounds.tokens >= budget
    if task.phase is TaskPhase.WAITING and task.note is None:
        task.phase = TaskPhase.STARTED
    if task.phase is TaskPhase.STARTED:
        task.note, task.clash, task.lost_work = None, None, False
    if task.problem and not (over and task.problem.obstacle is Obstacle.OVER_BUDGET):
        task.problem = None
    if over and not task.problem:
        obstruct(step, Obstructed(Obstacle.OVER_BUDGET))
        with suppress(Refusal):  # without the grant, the page has to do
            writes.reserve(step, Command(Verb.ABORT, reason=Reason.POLICY_VIOLATION), SUPERVISOR)


def _start_again_if_lost(step: Step, task: Task) -> None:
    """A thread with no turn never got its first message, so a new thread is no second start."""
    write = step.watch.writes[-1] if step.watch.writes else None
    if write and write.delivery in (Delivery.NOT_DELIVERED, Delivery.UNKNOWN) and not task.problem:
        if step.defer_until(write.at + START_LAG):
            return
        write.dismissed, task.tries = True, task.tries + 1
        if task.tries < START_TRIES:
            task.phase, task.waits = TaskPhase.WAITING, Wait.TURN
        else:
            obstruct(step, Obstructed(Obstacle.NOT_STARTED))


def obstruct(step: Step, error: Obstructed) -> None:
    task = task_of(step.watch)
    promoting = task.phase is TaskPhase.PROMOTING
    task.problem = TaskProblem(step.moment.new_id(), error.obstacle, error.detail, promoting)
    if promoting:
        task.phase = TaskPhase.STARTED
    elif task.phase is TaskPhase.PREPARING:
        task.phase = TaskPhase.WAITING
    step.note(Event.OBSTRUCTED, why=error.obstacle)


# ---- starting ----


def give_a_place(step: Step) -> None:
    task = task_of(step.watch)
    task.phase, task.waits = TaskPhase.PREPARING, Wait.TURN
    task.started_at = task.started_at or step.now


def worktree_ready(step: Step, start_commit: str, baseline: Baseline) -> None:
    task = task_of(step.watch)
    task.start_commit, task.saved, task.reopened_tree = start_commit, None, None
    waived, step.watch.verdict = step.watch.work.waived, None
    step.watch.work = Work(baseline, "", fixed=True, tree=baseline.tree, waived=waived)
    step.watch.guard = Guard(looks=step.watch.guard.looks)
    step.note(Event.BASELINE, tree=baseline.tree, late=False)


def start(step: Step) -> None:
    """Send the task to a thread that has no turn, or else the note that reopens it."""
    watch, task = step.watch, task_of(step.watch)
    facts = {"task": task, "contract": step.contract, "fresh": watch.turn is None}
    watch.grant = Grant(step.now)  # its time counts from here, and not from its wait in the queue
    watch.open_attempt()
    watch.work.bounds = Bounds()
    writes.reserve_start(step, step.moment.word("start", facts))
    task.phase = TaskPhase.STARTED


# ---- what a person can do ----


def _require(step: Step, command: Command, *phases: TaskPhase) -> Task:
    watch, task = step.watch, task_of(step.watch)
    if task.phase not in phases:
        raise Refusal(ErrorCode.WRONG_STATE, "task_state", task=task.id, phase=task.phase)
    page = watch.page(command.page)
    if command.turn not in (None, watch.turn_id) or (command.page and (not page or page.settled)):
        raise Refusal(ErrorCode.WRONG_STATE, "stale", state=watch.state)
    return task


def _close_pages(step: Step, what: Resolution, by: str) -> None:
    """A request that holds up the agent stays, since only an answer or an abort ends it."""
    step.watch.drop_questions()
    step.watch.holds.clear()
    for page in step.watch.open_pages:
        if not (page.cause.request and page.cause.request.holds_turn):
            step.close(page, Outcome(what, by))
    if step.watch.turn:
        step.watch.turn.handled = True


def may_promote(step: Step, command: Command, caller: Caller) -> Task:
    watch, task = step.watch, _require(step, command, TaskPhase.STARTED)
    if watch.state is not State.TERMINAL or watch.verdict is not Verdict.VERIFIED or watch.pending:
        raise Refusal(ErrorCode.WRONG_STATE, "not_verified", task=task.id, state=watch.task_state)
    if command.renew:
        gates.renew_grant(step, caller.name)
    gates.require_grant(step, Action.PROMOTE)
    return task


def promote(step: Step, command: Command, caller: Caller) -> None:
    task = may_promote(step, command, caller)
    gates.charge_grant(step, Action.PROMOTE)
    task.phase, task.asked_by, task.problem = TaskPhase.PROMOTING, caller, None
    step.note(Event.PROMOTING, caller)


def checks_on_base(step: Step) -> Checks:
    """What the task's own files had to show has been shown. Its commands must pass again."""
    *passed, stage = step.watch.work.steps_verified or [None]
    checks = step.contract.checks_at(stage, [each for each in passed if each])
    checks = replace(checks, needs_change=False, needs_proof=False, paths=())
    return replace(checks, artifacts=(), coverage=None) if checks.verify else checks


def passes_on_base(watch: Watch, found: Verification) -> bool:
    """A change to old tests passes only if a person has accepted that very change."""
    accepted = {(f.issue, f.subject) for f in watch.work.waived if f.issue in TAMPERING}
    if found.verdict is Verdict.NEEDS_REVIEW:
        return all((finding.issue, finding.subject) in accepted for finding in found.findings)
    return found.verdict is Verdict.VERIFIED


def promoted(step: Step, commit: str, url: str | None) -> None:
    task = task_of(step.watch)
    assert task.asked_by
    task.phase, task.commit, task.url, task.closed_at = TaskPhase.PROMOTED, commit, url, step.now
    _close_pages(step, Resolution.PROMOTED, task.asked_by.name)
    step.note(Event.PROMOTED, task.asked_by, commit=commit)


def reopen(step: Step, command: Command, caller: Caller) -> None:
    watch, task = step.watch, _require(step, command, TaskPhase.STARTED, TaskPhase.WAITING)
    if task.phase is TaskPhase.WAITING and not task.stuck:
        raise Refusal(ErrorCode.WRONG_STATE, "task_state", task=task.id, phase=task.phase)
    if watch.running or any(write.in_flight for write in watch.writes):
        raise Refusal(ErrorCode.WRONG_STATE, "still_running", task=task.id)
    if not gates.granted(step, Action.START):
        gates.require_grant(step, Action.START)
    if not (command.text or task.stuck or task.note is not None):
        raise Refusal(ErrorCode.INVALID_ARGUMENT, "no_note", task=task.id)
    if task.problem and task.problem.obstacle.is_a_clash:
        task.clash, task.moved = task.problem, False
    if task.waits is Wait.AFTER_DROPPED:
        task.after = None
    task.note = (
        "\n".join(filter(None, (task.note, command.text))) if watch.turn or command.text else None
    )
    task.reopened_tree = watch.work.tree if watch.verdict is Verdict.VERIFIED else None
    task.phase, task.waits, task.problem, task.tries = TaskPhase.WAITING, Wait.TURN, None, 0
    _close_pages(step, Resolution.REOPENED, caller.name)
    for write in watch.writes:
        write.dismissed = True
    step.note(Event.REOPENED, caller, **({"note": command.text} if command.text else {}))


def drop(step: Step, command: Command, caller: Caller) -> None:
    watch = step.watch
    task = _require(step, command, TaskPhase.WAITING, TaskPhase.PREPARING, TaskPhase.STARTED)
    _close_pages(step, Resolution.DROPPED, caller.name)
    if watch.running:
        with suppress(Refusal):  # without the grant, its turn runs to its end
            writes.reserve(step, Command(Verb.ABORT, reason=Reason.EXPLICIT_ABORT), caller)
    watch.attempt.end = watch.attempt.end or AttemptEnd.ABORTED
    task.phase, task.problem, task.closed_at = TaskPhase.DROPPED, None, step.now
    step.note(Event.DROPPED, caller)
