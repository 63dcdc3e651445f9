"""Each ended turn is a checkpoint, and under a contract each checkpoint gets a decision."""

from dataclasses import dataclass, replace

from ..model.enums import Action, Failure, Sight, TurnStatus, Verdict
from ..model.evidence import Baseline, Checks, Verification
from ..model.step import Step
from ..model.watch import AttemptEnd, Turn
from ..model.work import Decision, Phase, TurnEnd
from ..reading.labels import Handling, Label, Reading
from ..reading.reader import LONGEST, handling, read_ending, with_label
from ..watching import endings
from . import verdicts
from .instructions import decide, escalate, instruct, policy_now, send_when_due
from .workers import MANNERS

RECOVERY_PAUSES = (5, 60, 300)
UNKNOWN_RESET = 3600
LONGEST_LIMIT = 12 * 3600  # beyond a night, a person should hear of it
_TRANSIENT = (Failure.SERVER, Failure.CONNECTION, Failure.RATE_LIMIT)


@dataclass(frozen=True)
class TakeBaseline:
    turn: str


@dataclass(frozen=True)
class Probe:
    end: str
    reading: Reading | None
    words: str


@dataclass(frozen=True)
class Verify:
    end: str
    checks: Checks
    baseline: Baseline | None
    run: int


Job = TakeBaseline | Probe | Verify


def turn_ended(step: Step, turn: Turn, review: bool, planning: bool) -> None:
    watch, work = step.watch, step.watch.work
    reviewed, work.in_review = work.in_review and review, False
    supervised = step.moment.contract and watch.attempt.end is not AttemptEnd.ABORTED
    if review and not reviewed:  # the owner asked for it, so its words are no claim
        return
    if watch.attempt.end is AttemptEnd.ABORTED and (watch.goal_active or watch.goal_paused):
        turn.handled = True  # its goal began it just before the abort took hold
    if turn.handled or turn.status is TurnStatus.INTERRUPTED:
        return
    if turn.status is TurnStatus.FAILED:
        if supervised and not reviewed and not watch.attempt.end:
            _recover(step, turn)
        return
    # Beside a question, a "yes" must not approve an old plan.
    turn.offers_plan |= bool(turn.plan) and not endings.wants_a_reply(_read(turn))
    if turn.offers_plan:
        endings.ask(watch, turn)
        return
    if not turn.last_words and watch.requests.keys() & turn.mid_turn:
        turn.handled = True  # it ended on what it asked, which has its page
        return
    supervised = supervised and not planning
    reading = None if reviewed and supervised else _read(turn)
    if supervised:
        if reading and turn.length > LONGEST:  # only its ends were kept, so a person must read it
            reading = Reading(Label.NEEDS_DECISION, 0.0)
        turn.end = TurnEnd(step.moment.new_id()[:8], reading)
    elif reading:
        if reading.label is Label.CLAIMS_DONE and not planning:
            watch.verdict = Verdict.UNVERIFIED
        if endings.wants_a_reply(reading):
            endings.ask(watch, turn)


def take_up_again(step: Step, turn: Turn) -> None:
    """What was dropped when a turn seemed to begin comes back, under the pages that it had."""
    end = turn.end
    if turn.handled:
        return
    if turn.asked:
        endings.ask(step.watch, turn)
    elif end and end.phase is Phase.HANDED_OFF and end.instruction:
        starting = (Action.CONTINUE, Action.REVIEW)
        sent = any(w.turn == turn.id and w.sent_as in starting for w in step.watch.writes)
        end.phase = Phase.HANDED_OFF if sent else Phase.DUE
    elif not step.watch.pages and (end is None or end.phase is Phase.SETTLED):
        turn.handled = step.watch.verdict is not Verdict.NEEDS_REVIEW  # its page has closed


def _read(turn: Turn) -> Reading:
    reading = read_ending(turn.last_words)
    if turn.stated:
        return replace(with_label(reading, turn.stated), waits=False)
    return reading


def _recover(step: Step, turn: Turn) -> None:
    tries = min(step.watch.work.bounds.retries, len(RECOVERY_PAUSES) - 1)
    at = step.now + RECOVERY_PAUSES[tries]
    if turn.failure is Failure.USAGE_LIMIT:
        told = step.moment.limit_resets_at or 0
        at = max(at, (told if told > step.now else step.now + UNKNOWN_RESET) + RECOVERY_PAUSES[0])
    elif turn.failure not in _TRANSIENT:
        return
    if at - step.now <= LONGEST_LIMIT:
        turn.end = TurnEnd(step.moment.new_id()[:8])
        step.note("checkpoint", id=turn.end.id, label=turn.failure)
        instruct(step, turn.end, Decision.RECOVER, "recover", not_before=at)


def wanted_job(step: Step) -> Job | None:
    """The slow work that the watch waits for. It is asked after every step, and after a restart."""
    watch, contract, work = step.watch, step.moment.contract, step.watch.work
    if contract is None or not watch.watched or watch.sight is Sight.FOREIGN:
        return None  # a lost host is no obstacle: the files are still there
    # Until the agent has worked, each new turn takes it afresh: the owner may have edited since.
    turn_id = watch.turn_id or ""
    fresh = work.baseline_for != turn_id and not (work.began or work.bounds.rounds)
    if fresh or work.baseline_for is None:
        return TakeBaseline(turn_id)
    end = watch.end
    if end is None or watch.turn is None or watch.blocked:
        return None
    if end.phase is Phase.READING and not _left_to_its_goal(step, watch.turn):
        words = watch.turn.last_words if watch.turn.length <= LONGEST else ""  # for the judge
        return Probe(end.id, end.reading, words)
    asked_for = end.reading is None
    if end.phase is Phase.VERIFYING and (asked_for or not step.person_present):
        checks = contract.checks_at(work.stage, work.passed)
        return Verify(end.id, checks, work.baseline, end.voided_runs)
    return None


def _left_to_its_goal(step: Step, turn: Turn) -> bool:
    waited_until = (turn.ended_at or 0) + step.moment.policy.stall
    return step.watch.goal_active and not step.reached(waited_until)


def baseline_taken(step: Step, job: TakeBaseline, baseline: Baseline | None) -> None:
    work = step.watch.work
    work.baseline_for = job.turn
    if baseline and (work.baseline is None or not baseline.late):
        work.baseline, work.tree = baseline, baseline.tree
        step.note("baseline", tree=baseline.tree, late=baseline.late)
    work.began = bool(job.turn) or bool(baseline and baseline.late)


def probed(step: Step, tree: str | None, reading: Reading | None) -> None:
    watch, work, turn = step.watch, step.watch.work, step.watch.turn
    assert turn and turn.end
    end = turn.end
    changed = turn.acted and tree != work.tree
    end.reading, end.tree, work.tree = reading, tree, tree
    baseline = work.baseline
    untouched = baseline is not None and baseline.tree == tree
    work.began = not untouched or bool(baseline and baseline.late) or bool(work.passed)
    work.baseline_for = turn.id
    facts = {"confidence": reading.confidence, "danger": reading.danger} if reading else {}
    step.note("checkpoint", id=end.id, label=reading.label if reading else "review", **facts)
    if watch.attempt.end is AttemptEnd.TERMINAL:  # a goal's or a review's turn, after `verified`
        if untouched:
            turn.handled = True
            return
        watch.attempt.end, watch.verdict = None, Verdict.UNVERIFIED
    if reading is None:
        verdicts.take_review(step, end, turn.last_words)
    else:
        _choose(step, turn, end, reading, changed)


def _choose(step: Step, turn: Turn, end: TurnEnd, reading: Reading, changed: bool) -> None:
    manner, way = MANNERS[policy_now(step)], handling(reading, step.moment.policy.threshold)
    label = reading.label
    if way is Handling.CONTINUE and reading.confidence < manner.continues_from:
        way = Handling.ESCALATE
    if way is Handling.WAIT and label is Label.PLAIN_ANSWER and changed:
        way = Handling.VERIFY
    if way is Handling.CONTINUE and manner.verifies_progress and label is not Label.EMPTY:
        way = Handling.VERIFY

    if way is Handling.VERIFY:
        decide(step, end, Decision.VERIFY, label)
        end.phase, step.watch.verdict = Phase.VERIFYING, Verdict.UNVERIFIED
    elif way is Handling.CONTINUE and label is Label.EMPTY:
        instruct(step, end, Decision.RE_INJECT, "nudge")
    elif way is Handling.CONTINUE:
        instruct(step, end, Decision.CONTINUE, "go_on")
    elif way is Handling.WAIT:
        waits = reading.waits or turn.waits
        escalate(step, end, "background_work" if waits else "plain_answer")
    else:
        sure = reading.confidence >= step.moment.policy.threshold
        stated = label if sure and label in (Label.NEEDS_DECISION, Label.BLOCKED) else None
        escalate(step, end, "danger" if reading.danger else stated or "low_confidence")
        endings.ask(step.watch, turn)


def verified(step: Step, receipt: Verification, peers: tuple[str, ...]) -> None:
    end = step.watch.end
    assert end
    end.peers = peers
    verdicts.take_receipt(step, end, receipt)


def check(step: Step) -> None:
    end = step.watch.end
    if end and end.phase is Phase.DUE and step.moment.contract:
        send_when_due(step, end)
