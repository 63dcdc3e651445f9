"""What follows when a turn ends: a question for a person, or under a contract a decision."""

import re
import zlib
from dataclasses import dataclass, replace

from ..model.enums import Action, Failure, Sight, Source, TurnStatus, Verdict
from ..model.evidence import Baseline, Checks
from ..model.policy import Supervision
from ..model.requests import LONGEST_REQUEST, Question, Request, RequestKind
from ..model.step import Event, Step
from ..model.watch import AttemptEnd, Turn, Watch
from ..model.work import Decision, EndReason, Phase, TurnEnd, WorkEvent
from ..reading.labels import Handling, Label, Reading
from ..reading.reader import LONGEST, handling, read_ending, with_label
from ..writing import gates
from .caveats import caveat_in
from .verdicts import decide, escalate, instruct, supervision, take_review

RECOVERY_PAUSES = (5, 60, 300)
UNKNOWN_RESET = 3600
LONGEST_LIMIT = 12 * 3600  # beyond a night, a person should hear of it
REVIEWER_CONFIDENCE = 0.8  # below this, a collaborative reviewer asks a person before continuing

_TRANSIENT = (Failure.SERVER, Failure.CONNECTION, Failure.RATE_LIMIT)
_LISTED = re.compile(r"^\W{0,4}(?:Option )?([1-9A-H])[.):]\W{0,3} +(\S.*)$", re.MULTILINE)
_OPEN_QUESTION = re.compile(r"\b(?:or|which|what|where|who|how|when|why)\b[^.?!\n]*\?\W*$", re.I)


@dataclass(frozen=True)
class TakeBaseline:
    turn: str


@dataclass(frozen=True)
class Probe:
    """A job that fetches the tree's identity and, for a doubtful reading, the judge's label."""

    end: str
    reading: Reading | None
    words: str


@dataclass(frozen=True)
class Verify:
    end: str
    checks: Checks
    baseline: Baseline | None
    run: int
    accepted: str | None


@dataclass(frozen=True)
class Prepare:
    """A job that runs the checks on the baseline while the agent works."""

    checks: Checks
    baseline: Baseline


Job = TakeBaseline | Probe | Verify


def turn_ended(step: Step, turn: Turn, review: bool, planning: bool) -> None:
    """Start what follows an ended turn. `review` and `planning` say in which mode it ran."""
    watch, work = step.watch, step.watch.work
    reviewed, work.in_review = work.in_review and review, False
    supervised = step.moment.contract and watch.attempt.end is not AttemptEnd.ABORTED
    if review and not reviewed:  # the owner asked for this review, so it claims nothing
        return
    if watch.attempt.end is AttemptEnd.ABORTED and (watch.goal_active or watch.goal_paused):
        turn.handled = True  # its goal started this turn just before the abort took hold
    if turn.handled or turn.status is TurnStatus.INTERRUPTED:
        return
    if turn.status is TurnStatus.FAILED:
        if not (reviewed or watch.attempt.end):
            _recover(step, turn)
        return
    # Beside a question, a "yes" must not approve an old plan.
    turn.offers_plan |= bool(turn.plan) and not _wants_a_reply(_read(turn))
    if turn.offers_plan:
        _ask(watch, turn)
        return
    if not turn.last_words and watch.requests.keys() & turn.mid_turn:
        turn.handled = True  # it ended on a question from mid-turn, which has its own page
        return
    supervised = supervised and not planning
    reading = None if reviewed and supervised else _read(turn)
    if reading and not planning:
        turn.caveat, turn.risky = caveat_in(turn.last_words, reading), bool(reading.danger)
    if supervised:
        if reading and turn.length > LONGEST:  # the message was cut, so a person must read it
            reading = Reading(Label.NEEDS_DECISION, 0.0)
        turn.end = TurnEnd(step.moment.new_id()[:8], reading)
    elif reading and not (planning or watch.attempt.end) and _may_go_on(step, turn, reading):
        _go_on(step, turn, reading)
    elif reading:
        if reading.label is Label.CLAIMS_DONE and not planning:
            watch.verdict = Verdict.UNVERIFIED
        if _wants_a_reply(reading) or _has_news(turn, reading):
            _ask(watch, turn)


def _may_go_on(step: Step, turn: Turn, reading: Reading) -> bool:
    """Whether a rule with nothing to test has opted in, and the agent only asks to go on."""
    if not step.moment.rule.go_on or step.watch.goal_active or turn.length > LONGEST:
        return False
    way = handling(reading, step.moment.policy.threshold)
    return way is Handling.CONTINUE and gates.granted(step, Action.CONTINUE)


def _go_on(step: Step, turn: Turn, reading: Reading) -> None:
    # No files are compared, so a round is without change if it did nothing and said the same.
    mark = turn.id if turn.acted else str(zlib.crc32(ascii(turn.last_words).encode()))
    turn.end = TurnEnd(step.moment.new_id()[:8], reading, tree=mark)
    step.note(Event.TURN_END, id=turn.end.id, label=reading.label)
    instruct(step, turn.end, Decision.CONTINUE, "go_on")


def restore_ending(step: Step, turn: Turn) -> None:
    """Restore a turn's question or instruction, dropped when an aside looked like a new turn."""
    end = turn.end
    if turn.handled:
        return
    if turn.asked:
        _ask(step.watch, turn)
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


def _wants_a_reply(reading: Reading) -> bool:
    return reading.asks or reading.label in (Label.ASKS_TO_CONTINUE, Label.NEEDS_DECISION)


def _has_news(turn: Turn, reading: Reading) -> bool:
    """Whether the turn's caveat is for a person. Unfinished work alone is for the agent."""
    return turn.caveat is not None and (turn.caveat.grave or reading.wants_answer)


def _ask(watch: Watch, turn: Turn) -> None:
    """Open the turn's plan or last words as a request. The answer starts the next turn."""
    turn.asked, key, origin = True, f"last-words:{turn.id}", watch.thread_id
    if turn.offers_plan:
        text, whole = turn.plan[:LONGEST_REQUEST], len(turn.plan) <= LONGEST_REQUEST
        terms = (("last_words", turn.last_words),) if turn.last_words.strip() else ()
        request = Request(key, RequestKind.PLAN, origin, text, whole, terms, blocking=False)
    else:
        question = Question("reply", turn.last_words, _one_tap_answers(turn.last_words[-1000:]))
        request = Request(key, RequestKind.QUESTION, origin, questions=(question,))
    watch.requests[key] = request


def _one_tap_answers(words: str) -> tuple[str, ...]:
    if words.rstrip(" \n*_)").endswith("?") and not _OPEN_QUESTION.search(words[-300:]):
        return "Yes", "No"
    listed = [f"{mark}. {text.replace('**', '')}"[:200] for mark, text in _LISTED.findall(words)]
    # A numbered list of questions is no choice between answers.
    is_choice = len(listed) > 1 and "?" in words and not any("?" in line for line in listed)
    return tuple(listed) if is_choice else ()


def _recover(step: Step, turn: Turn) -> None:
    """Schedule a retry of a turn that died with its host, or failed for a temporary reason."""
    if turn.failure is Failure.CUT or step.moment.contract is None:
        passing = turn.failure in _TRANSIENT or step.watch.source is Source.CODEX
        waits_for_hours = turn.failure is Failure.USAGE_LIMIT  # which its owner should hear of
        if waits_for_hours or not (passing and gates.granted(step, Action.CONTINUE)):
            return
    tries = min(step.watch.work.bounds.retries, len(RECOVERY_PAUSES) - 1)
    at = step.now + RECOVERY_PAUSES[tries]
    if turn.failure is Failure.USAGE_LIMIT:
        told = step.moment.limit_resets_at or 0
        at = max(at, (told if told > step.now else step.now + UNKNOWN_RESET) + RECOVERY_PAUSES[0])
    elif turn.failure not in (*_TRANSIENT, Failure.CUT):
        return
    if at - step.now <= LONGEST_LIMIT:
        turn.end = TurnEnd(step.moment.new_id()[:8])
        step.note(Event.TURN_END, id=turn.end.id, label=turn.failure)
        instruct(step, turn.end, Decision.RECOVER, "recover", not_before=at)


def wanted_job(step: Step) -> Job | None:
    """Return the slow job that the watch waits for. The engine asks after each step or restart."""
    watch, contract, work = step.watch, step.moment.contract, step.watch.work
    if contract is None or not watch.watched or watch.sight is Sight.FOREIGN:
        return None  # a lost host is no obstacle: the files are still there
    if work.needs_baseline(turn_id := watch.turn_id or ""):
        return TakeBaseline(turn_id)
    end = watch.end
    if end is None or watch.turn is None or watch.blocked:
        return None
    if end.phase is Phase.READING:
        goal_due_at = (watch.turn.ended_at or 0) + step.stall
        if watch.goal_active and step.defer_until(goal_due_at):
            return None  # an active goal may start the next turn by itself
        words = watch.turn.last_words if watch.turn.length <= LONGEST else ""  # for the judge
        return Probe(end.id, end.reading, words)
    asked_for = end.reading is None
    if end.phase is Phase.VERIFYING and (asked_for or not step.defer_while_present()):
        checks = contract.checks_at(work.stage, work.passed)
        if watch.turn.verified and not work.fixed:  # the baseline has moved, and now holds the work
            checks = replace(checks, needs_change=False, needs_proof=False, new_commit=False)
        return Verify(end.id, checks, work.baseline, end.voided_runs, work.accepted)
    return None


def wanted_preparation(step: Step) -> Prepare | None:
    """It stays wanted until the verdict, so that the end of a turn does not waste it."""
    watch, contract, work = step.watch, step.moment.contract, step.watch.work
    if not (contract and work.baseline and watch.turn and watch.watched):
        return None
    if watch.sight is Sight.FOREIGN or work.needs_baseline(watch.turn.id) or watch.turn.verified:
        return None
    at_work = watch.running and not watch.turn.tentative
    if at_work or (watch.end and watch.end.phase.under_way):
        return Prepare(contract.checks_at(work.stage, work.passed), work.baseline)
    return None


def baseline_taken(step: Step, job: TakeBaseline, baseline: Baseline | None) -> None:
    work = step.watch.work
    work.track(WorkEvent.BASELINE_TAKEN, job.turn)
    if baseline and baseline.late:
        work.track(WorkEvent.UNSEEN)
    if baseline and (work.baseline is None or not baseline.late):
        work.baseline, work.tree = baseline, baseline.tree
        began = {"commit": baseline.head} if baseline.from_start else {}
        step.note(Event.BASELINE, tree=baseline.tree, late=baseline.late, **began)


def probed(step: Step, tree: str | None, reading: Reading | None) -> None:
    watch, work, turn = step.watch, step.watch.work, step.watch.turn
    assert turn and turn.end
    end = turn.end
    changed = turn.acted and tree != work.tree
    if reading and reading != end.reading:  # a judge has given it another label
        turn.caveat = caveat_in(turn.last_words, reading)
    end.reading, end.tree, work.tree = reading, tree, tree
    work.track(WorkEvent.TURN_ENDED, turn.id)
    facts = {"confidence": reading.confidence, "danger": reading.danger} if reading else {}
    facts |= {"admits": reading.admits} if reading and reading.admits else {}
    step.note(Event.TURN_END, id=end.id, label=reading.label if reading else "review", **facts)
    if watch.attempt.end is AttemptEnd.TERMINAL:  # a goal's or a review's turn, after `verified`
        if work.untouched and not turn.caveat:
            turn.handled = True
            return
        watch.attempt.end, watch.verdict = None, Verdict.UNVERIFIED
    if reading is None:
        take_review(step, end, turn.last_words)
    else:
        _choose(step, turn, end, reading, changed)


def _choose(step: Step, turn: Turn, end: TurnEnd, reading: Reading, changed: bool) -> None:
    """Act on the turn's last message. `changed` says that the turn changed a file."""
    policy, threshold = supervision(step), step.moment.policy.threshold
    way, label = handling(reading, threshold), reading.label
    unsure = reading.confidence < REVIEWER_CONFIDENCE
    if label is Label.CLAIMS_DONE:
        step.watch.verdict = Verdict.UNVERIFIED
    if way is Handling.CONTINUE:
        if policy is Supervision.COLLABORATIVE_REVIEWER and unsure:
            way = Handling.ESCALATE
        elif policy is Supervision.DIRECTIVE_LEAD and label is not Label.EMPTY:
            way = Handling.VERIFY
    elif way is Handling.WAIT and label is Label.PLAIN_ANSWER and changed:
        way = Handling.VERIFY
    # Passing checks must not silence what the agent itself says is open.
    if way is Handling.VERIFY and reading.wants_answer and label is not Label.ASKS_TO_CONTINUE:
        way = Handling.ESCALATE
        turn.caveat = caveat_in(turn.last_words, replace(reading, label=Label.CLAIMS_DONE))
    elif way is Handling.VERIFY and reading.admits:
        way = Handling.CONTINUE

    if way is Handling.VERIFY:
        decide(step, end, Decision.VERIFY, label)
        end.phase, step.watch.verdict = Phase.VERIFYING, Verdict.UNVERIFIED
    elif way is Handling.CONTINUE and label is Label.EMPTY:
        instruct(step, end, Decision.RE_INJECT, "nudge")
    elif way is Handling.CONTINUE:
        instruct(step, end, Decision.CONTINUE, "unfinished" if reading.admits else "go_on")
    elif way is Handling.WAIT:
        waits = reading.waits or turn.waits
        escalate(step, end, EndReason.BACKGROUND_WORK if waits else EndReason.PLAIN_ANSWER)
    else:
        stated = reading.confidence >= threshold and label in (Label.NEEDS_DECISION, Label.BLOCKED)
        why = EndReason(label) if stated else EndReason.LOW_CONFIDENCE
        why = EndReason.CAVEAT if _has_news(turn, reading) else why
        escalate(step, end, EndReason.DANGER if reading.danger else why)
        _ask(step.watch, turn)
