"""How a watch changes: `observe` applies an observation, and `advance` draws the consequences."""

from collections.abc import Iterable
from dataclasses import replace
from typing import assert_never

from .. import breaches
from ..acceptance import turn_ends, verdicts
from ..model import observations as seen
from ..model.enums import Action, Failure, Sight, Source, TurnStatus
from ..model.pages import Outcome, Quiet, Resolution
from ..model.requests import Request, RequestKind
from ..model.step import Event, Step
from ..model.watch import AttemptEnd, Turn
from ..model.work import Bounds, Decision, Phase, WorkEvent
from ..paging.reconciling import reconcile
from ..queue import tasks
from ..reading.commands import dangers_of
from ..writing import delivery, deltas, gates, handoffs
from . import recent, watchdog

PRESENCE = 300
KEPT_MESSAGES = 20
KEPT_SKILLS = 40
KEPT_QUESTIONS = 200  # of those asked in mid-turn
MOST_OPEN_QUESTIONS = 20


def advance(step: Step) -> None:
    """Apply every rule that depends on the watch's state or on the time. Each step ends with it."""
    if step.watch.watched:
        _clamp_times(step)
        tasks.advance(step)
        watchdog.check(step)
        handoffs.note_gaps(step)
        handoffs.drop_needless(step)
        breaches.forgive_settled(step)
        verdicts.send_when_due(step)
        delivery.check_deadlines(step)
    else:
        delivery.give_up(step)
    reconcile(step)


def observe(step: Step, observation: seen.Observation) -> None:
    watch = step.watch
    match observation:
        case seen.Activity():
            watchdog.record(step, observation)
            recent.record(watch, observation)
            if watch.turn and observation.doing not in (seen.Doing.TALKING, seen.Doing.RETRYING):
                watch.turn.acted = True
        case seen.Prompted() | seen.Planned() | seen.PlanItemMoved():
            recent.record(watch, observation)
        case seen.Snapshot():
            _take_snapshot(step, observation)
        case seen.SightChanged(sight):
            _set_sight(step, sight)
        case seen.Reach(lacks, pid):
            watch.lacks, watch.pid = tuple(sorted(lacks)), pid
        case seen.TurnStarted(turn_id, tentative):
            _enter_turn(step, turn_id, tentative)
        case seen.TurnConfirmed():
            if watch.turn:
                watch.turn.tentative = False
        case seen.TurnEnded(report):
            deltas.take_acknowledgement(step, report.last_words)
            _end_turn(step, report)
            delivery.turn_ended(step, report.id)
        case seen.PersonSpoke(digest):
            _hear_person(step, digest)
        case seen.Said(text):
            deltas.take_acknowledgement(step, text)
        case seen.SkillUsed(name):
            _note_skills(step, [name])
        case seen.RequestOpened(request) if request.mid_turn:
            _open_mid_turn(step, request)
        case seen.RequestOpened(request):
            known = watch.requests.get(request.key) or _with_dangers(request)
            watch.requests[request.key] = replace(known, keyboard_only=request.keyboard_only)
            delivery.request_replayed(step, request.key)
        case seen.RequestClosed(key, answered):
            _close_request(step, key, answered)
        case seen.RequestsListed(origin, keys):
            _keep_requests(step, origin, keys)
            if origin != watch.thread_id and not (keys or watch.running):
                watch.forget_repeats(step.now)  # a sub-agent has ended, and only it was at work
        case seen.WriteSettled(write_id, result, why):
            for write in watch.writes:
                if write.id == write_id:
                    delivery.settle(step, write, result, why)
        case seen.GoalChanged(active, paused):
            if active or watch.goal_active:  # a goal that was paused long ago says nothing
                watch.goal_paused = paused
            if active != watch.goal_active and not watch.running:
                watch.forget_repeats(step.now)
            watch.goal_active = active
        case seen.Renamed(title):
            watch.title = title
        case seen.TokensUsed(total, last):
            before = total - last if watch.total_tokens is None else watch.total_tokens
            watch.tally.tokens += max(0, total - before)
            watch.work.bounds.tokens += max(0, total - before)
            watch.total_tokens = total
        case _:
            assert_never(observation)


def _close_request(step: Step, key: str, answered: bool) -> None:
    if step.watch.requests.pop(key, None):
        watchdog.restart(step)
        if answered:
            _answered_elsewhere(step, key)


def _answered_elsewhere(step: Step, key: str) -> None:
    page = step.watch.pages.get(f"request:{key}")
    if page and not page.outcome:
        step.close(page, Outcome(Resolution.ANSWERED_ELSEWHERE))


def _with_dangers(request: Request) -> Request:
    dangers = dangers_of(request.text) if request.kind is RequestKind.COMMAND else ()
    return replace(request, dangers=dangers, for_thread="") if dangers else request


def _open_mid_turn(step: Step, request: Request) -> None:
    """Open what the agent asks or tells a person while it works on.

    No host keeps such a request open. It stays until it is answered or dismissed, a person begins a
    turn, or the attempt ends, so neither a goal's next turn nor an instruction loses it.
    """
    watch, turn = step.watch, step.watch.turn
    # A later read of the turn finds the request again, though it may have been dealt with.
    if turn is None or request.key in turn.mid_turn or watch.attempt.end is AttemptEnd.ABORTED:
        return
    turn.mid_turn = [*turn.mid_turn, request.key][-KEPT_QUESTIONS:]
    for page in watch.open_pages:
        earlier = page.cause.request
        if earlier and earlier.mid_turn and _wording(earlier) == _wording(request):
            # The agent asks again. The page stays, and its answer goes to the newer request.
            watch.requests.pop(earlier.key, None)
            watch.pages[f"request:{request.key}"] = watch.pages.pop(page.cause.key)
            page.cause = replace(page.cause, key=f"request:{request.key}", request=request)
            break
    else:
        if sum(each.mid_turn for each in watch.requests.values()) >= MOST_OPEN_QUESTIONS:
            step.note(Event.QUIET, why=Quiet.TOO_MANY)
            return
    watch.requests[request.key] = request


def _wording(request: Request) -> object:
    return [(question.text, question.options) for question in request.questions]


def _set_sight(step: Step, sight: Sight) -> None:
    if (step.watch.sight, sight) == (Sight.GONE, Sight.UNRESPONSIVE):
        return  # the thread was archived while it was being read
    if sight is not step.watch.sight:
        step.watch.sight, step.watch.sight_since = sight, step.now


def _take_snapshot(step: Step, snapshot: seen.Snapshot) -> None:
    watch, report, sight = step.watch, snapshot.turn, snapshot.sight
    watch.cwd, watch.title = snapshot.cwd, snapshot.title
    watch.start_commit = watch.start_commit or snapshot.start_commit
    ours = report is not None and report.id == watch.turn_id and watch.sight is not Sight.FOREIGN
    if sight is Sight.UNLOADED and not ours:
        # A turn that we did not see here may be running elsewhere.
        unfinished = report and report.status is TurnStatus.UNFINISHED and not report.abandoned
        if unfinished or watch.sight is Sight.FOREIGN:
            sight = Sight.FOREIGN
    _set_sight(step, sight)
    if report and sight is Sight.FOREIGN:
        watch.turn = Turn(report.id, report.status, handled=True)
        watch.requests, watch.holds = {}, []
    elif report:
        _follow(step, report, snapshot.baseline, was_ours=ours)
    _note_skills(step, snapshot.skills)
    for text in snapshot.said:
        deltas.take_acknowledgement(step, text)
    delivery.look_for(step, snapshot)


def _note_skills(step: Step, names: Iterable[str]) -> None:
    attempt = step.watch.attempt
    attempt.skills = [*dict.fromkeys([*attempt.skills, *map(str.casefold, names)])][-KEPT_SKILLS:]


def _follow(step: Step, report: seen.TurnReport, baseline: bool, was_ours: bool) -> None:
    if step.watch.earlier and step.watch.earlier.id == report.id != step.watch.turn_id:
        _resume_earlier(step)
    turn = _enter_turn(step, report.id, report.tentative)
    turn.acted |= report.acted
    for digest in report.person_messages[-KEPT_MESSAGES:]:
        _hear_person(step, digest, live=False)
    for key in report.answered:
        _close_request(step, key, answered=True)
    is_news = report.status is TurnStatus.RUNNING or was_ours or not baseline
    if turn.status is TurnStatus.RUNNING and is_news:
        for request in report.asked:
            _open_mid_turn(step, request)
    if report.status is TurnStatus.RUNNING:
        turn.status = TurnStatus.RUNNING
        if step.watch.stall is None:
            watchdog.restart(step)  # we cannot know what it did while we were not looking
    elif turn.status is TurnStatus.RUNNING:
        unseen = report.status is TurnStatus.UNFINISHED and not report.abandoned
        if (baseline or unseen) and not was_ours:
            turn.handled = True
            step.note(Event.QUIET, why=Quiet.BASELINE)
        _end_turn(step, report)


def _enter_turn(step: Step, turn_id: str, tentative: bool = False) -> Turn:
    watch = step.watch
    if watch.turn is None or watch.turn.id != turn_id:
        _keep_requests(step, watch.thread_id, frozenset(), last_words_too=True)
        rested = watch.turn is not None and not watch.running
        if rested:
            watch.earlier = watch.turn
        watch.turn = Turn(turn_id, started_at=step.now, tentative=rested)
        if not step.moment.attached:  # we are catching up, and may have missed other turns
            watch.work.track(WorkEvent.UNSEEN)
            watch.guard.rested = False
        _lapse_holds(step)
        watchdog.reset(step)
    watch.turn.tentative &= tentative
    return watch.turn


def _end_turn(step: Step, report: seen.TurnReport) -> None:
    watch = step.watch
    turn = _enter_turn(step, report.id)
    if turn.status is not TurnStatus.RUNNING:
        return
    if report.aside:
        _resume_earlier(step)
        return
    turn.status, turn.failure = report.status, report.failure
    turn.ended_at, turn.last_words = step.now, report.last_words
    # A reply from chat that brought no new plan leaves the old one to be approved.
    kept = watch.earlier if report.planning and not turn.person_messages else None
    turn.plan, turn.offers_plan = report.plan or (kept.plan if kept else ""), bool(report.plan)
    turn.length = report.length
    turn.stated, turn.waits = report.stated, report.waits
    turn.acted |= report.acted
    _keep_requests(step, watch.thread_id, frozenset())
    _lapse_holds(step)
    watchdog.reset(step)
    if report.status is TurnStatus.UNFINISHED:
        cut = not turn.handled
        turn.status = TurnStatus.FAILED if cut else TurnStatus.INTERRUPTED
        turn.failure = Failure.CUT if cut else None
    elif report.status is TurnStatus.INTERRUPTED:
        step.note(Event.QUIET, why=Quiet.ABORTED if watch.attempt.end else Quiet.INTERRUPTED)
    watchdog.turn_ended(step, turn)
    turn_ends.turn_ended(step, turn, report.review, report.planning)


def _resume_earlier(step: Step) -> None:
    """Go back to the agent's own last turn, after its owner ran a shell command or compacted."""
    watch = step.watch
    watch.turn, watch.earlier = watch.earlier, None
    watchdog.reset(step)
    if watch.turn:
        turn_ends.restore_ending(step, watch.turn)


def _keep_requests(
    step: Step, origin: str, keys: frozenset[str], last_words_too: bool = False
) -> None:
    """Drop the requests of `origin` that its host no longer lists in `keys`."""
    requests = step.watch.requests
    for key, request in list(requests.items()):
        # The host knows only of those that hold the turn.
        ends = request.holds_turn or (last_words_too and not request.mid_turn)
        if request.origin == origin and key not in keys and ends:
            del requests[key]
            watchdog.restart(step)


def _lapse_holds(step: Step) -> None:
    watch = step.watch
    for hold in list(watch.holds):
        if hold.turn != watch.turn_id or (hold.action is Action.STEER and not watch.running):
            step.lapse(hold)


def _hear_person(step: Step, digest: str, live: bool = True) -> None:
    watch = step.watch
    if watch.turn is None or digest in watch.turn.person_messages:
        return
    first_in_turn = not watch.turn.person_messages
    watch.turn.tentative = False
    watch.turn.person_messages = [*watch.turn.person_messages, digest][-KEPT_MESSAGES:]
    if not (live or first_in_turn):
        return  # old messages in a snapshot say nothing of who is there now
    began_the_turn = first_in_turn and not (live and watch.turn.acted)
    for key, request in list(watch.requests.items()):
        if began_the_turn and request.mid_turn and key not in watch.turn.mid_turn:
            del watch.requests[key]
        # Plain words answer a message. As in Codex's own window, they leave a question open.
        elif request.kind is RequestKind.MESSAGE and not began_the_turn:
            del watch.requests[key]
            _answered_elsewhere(step, key)
    watch.forget_repeats(step.now)
    recently = watch.person_spoke_at is not None and step.now - watch.person_spoke_at <= PRESENCE
    if recently and step.moment.policy.after > 0:
        watch.present_until = step.now + PRESENCE
    watch.person_spoke_at = step.now
    if first_in_turn and not watch.turn.handled:
        watch.open_attempt()
        watch.work.bounds, watch.goal_paused = Bounds(), False
        # The state that a restore replaced may have renewed the grant for this turn, and spent it.
        # Codex shows such turns before it has caught up; another source may take longer.
        catching_up = watch.source is not Source.CODEX or not step.moment.attached
        found = catching_up and not live and step.now < step.moment.unsure_until
        if not (found or step.moment.before_restore(watch.turn.id)):
            gates.renew_grant(step, "the owner's turn")
        for write in watch.writes:
            write.dismissed |= not write.in_flight


def _clamp_times(step: Step) -> None:
    """Pull stored times back to now if the clock was set back, so a wait at worst starts again."""
    watch, now = step.watch, step.now
    watch.progress.timed_from = min(watch.progress.timed_from, now)
    watch.sight_since = min(watch.sight_since, now)
    watch.present_until = min(watch.present_until, now + PRESENCE)
    watch.guard.looked_at = min(watch.guard.looked_at, now)
    for write in watch.writes:
        write.at = min(write.at, now)
    for page in watch.pages.values():
        if page.cause.since > now:
            page.cause = replace(page.cause, since=now)
        page.posted_at = page.posted_at and min(page.posted_at, now)
        page.reminded_at = page.reminded_at and min(page.reminded_at, now)
        page.repeated_at = min(page.repeated_at, now)
    if (stall := watch.stall) and not stall.exhausted:  # from then on, `since` names its page
        stall.since = min(stall.since, now)
        stall.steered_at = stall.steered_at and min(stall.steered_at, now)
    if (turn := watch.turn) is None:
        return
    set_back = max(0, (turn.ended_at or 0) - now)
    turn.ended_at = turn.ended_at and min(turn.ended_at, now)
    end = watch.end
    if end and end.phase is Phase.DUE and (instruction := end.instruction):
        latest = now + step.moment.policy.after
        if instruction.decision is Decision.RECOVER:  # a usage limit ends at a time of day
            latest = instruction.due_at - set_back * (turn.failure is not Failure.USAGE_LIMIT)
        if instruction.due_at > latest:
            end.instruction = replace(instruction, due_at=latest)
