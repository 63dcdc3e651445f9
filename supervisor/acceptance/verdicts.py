"""Acts on a verification: finishes the attempt, asks a person, or instructs the agent.

Nothing else makes a thread `terminal`.
"""

import re
from collections.abc import Container
from dataclasses import asdict, replace
from typing import Literal

from .. import breaches
from ..model.commands import SUPERVISOR, Caller, Hold
from ..model.enums import Action, HoldReason, Refusal, Verdict, WhyHeld
from ..model.evidence import (
    MAX_FINDINGS,
    NO_WORK,
    TAMPERING,
    Baseline,
    Finding,
    Issue,
    Proof,
    Verification,
)
from ..model.pages import Outcome, Page, Resolution
from ..model.policy import Reviewer, Risk, Supervision
from ..model.step import Event, Step
from ..model.watch import AttemptEnd
from ..model.work import (
    Bounds,
    Decision,
    EndReason,
    HandoffInstruction,
    Phase,
    Template,
    TurnEnd,
    WorkEvent,
)
from ..writing import gates, writes

RERUNS = 2
RETRIES_A_STEP = 3
ROUNDS_A_RUN = 12
UNCHANGED_ROUNDS = 2

_WAIVABLE = {*TAMPERING, Issue.OLD_FAILURES}
_TRIES_AGAIN = (Decision.RETRY, Decision.RE_INJECT, Decision.RECOVER)
_QUOTES_THE_THREAD: tuple[Template, ...] = ("retry", "branch", "rejected", "review_rejected")
_REVIEW_VERDICT = re.compile(r"VERDICT: *(APPROVE|REJECT)")
_REVIEW_FINDING = re.compile(r"^(?:Full review|Review) comments?:", re.MULTILINE)


def take_verification(
    step: Step, found: Verification, peers: tuple[str, ...], paused: tuple[str, ...] = ()
) -> None:
    """Act on a run of the checks.

    `peers` are the other threads that worked in the same tree, and `paused` those in mid-turn.
    """
    watch, work, turn, end = step.watch, step.watch.work, step.watch.turn, step.watch.end
    assert turn and end
    verification = _with_earlier_proof(_without_accepted(step, found), turn.verified)
    if watch.task and found.tree and found.tree == watch.task.reopened_tree and end.reading:
        unchanged = (Finding(Issue.NO_CHANGE),)
        verification = replace(verification, verdict=Verdict.UNVERIFIED, findings=unchanged)
    end.peers, verdict, tree = peers, verification.verdict, verification.tree
    issues = set() if verdict is Verdict.VERIFIED else {f.issue for f in verification.findings}
    runs = [asdict(run) | {"output": None} for run in verification.runs]
    facts = {"tree": tree, "runs": runs, "issues": sorted(issues), "reused": verification.reused}
    proof = verification.proof
    step.note(Event.VERIFICATION, checkpoint=end.id, verdict=verdict, proof=proof, **facts)
    if Issue.TREE_CHANGED in issues and end.voided_runs < RERUNS:
        end.voided_runs += 1
        return
    confirmed = turn.verified is not None and turn.verified.tree == tree
    shared = (*(work.shared_with if turn.verified else ()), *peers, *paused)
    work.outdated, work.shared_with = False, tuple(dict.fromkeys(shared))
    end.verification = work.verification = verification
    end.tree = work.tree = tree
    watch.verdict = verdict
    if verdict is Verdict.VERIFIED and confirmed:
        _finish(step, end)  # whoever had to review this tree has done so
    elif verdict is Verdict.VERIFIED:
        _passed(step, end)
    elif verdict is Verdict.NEEDS_REVIEW:
        tampered = issues & set(TAMPERING)
        escalate(step, end, EndReason.TAMPERING if tampered else EndReason.OLD_FAILURES)
    elif verdict is Verdict.UNVERIFIED and verification.findings[0].issue in NO_WORK:
        _no_work(step, end)
    elif verdict is Verdict.UNVERIFIED:
        escalate(step, end, EndReason.COULD_NOT_VERIFY)
    elif peers:
        escalate(step, end, EndReason.SHARED_WORKTREE)
    elif Issue.OUTSIDE_PATHS in issues and work.late:
        escalate(step, end, EndReason.LATE_BASELINE)  # the changes may be the owner's own
    else:
        _failed(step, end)


def forget_waivers(step: Step, changed: Container[str]) -> None:
    """A file that a person accepted has to be looked at again once it has `changed`."""
    work = step.watch.work
    work.waived = tuple(finding for finding in work.waived if finding.subject not in changed)


def _without_accepted(step: Step, found: Verification) -> Verification:
    """Waive what a person has accepted. A verified result keeps those findings, to tell of them."""
    work, findings = step.watch.work, found.findings
    if found.verdict is not Verdict.NEEDS_REVIEW:
        return found
    if rest := tuple(f for f in findings if f.issue not in _WAIVABLE):  # such as that no test ran
        accepted = found.tree == work.accepted
        return replace(found, verdict=Verdict.UNVERIFIED, findings=rest) if accepted else found
    if found.tree != work.accepted:
        # Only a named test or file stays accepted: a whole command could hide anything.
        unnamed = {"", *(run.command for run in found.runs)}
        known = {(f.issue, f.subject) for f in work.waived if f.subject not in unnamed}
        if fresh := tuple(f for f in findings if (f.issue, f.subject) not in known):
            return replace(found, findings=fresh)
        if len(findings) >= MAX_FINDINGS:
            return found
    return replace(found, verdict=Verdict.VERIFIED)


def _with_earlier_proof(found: Verification, earlier: Verification | None) -> Verification:
    """Verified work is part of the baseline, so checking it again cannot show its proof."""
    if earlier is None or found.verdict is not Verdict.VERIFIED:
        return found
    if found.tree == earlier.tree:
        now = {"runs": found.runs, "head": found.head, "reused": found.reused}
        return replace(earlier, verdict=found.verdict, **now)
    if found.proof is Proof.TESTS:
        return found
    return replace(found, proved_tests=earlier.proved_tests, proved_checks=earlier.proved_checks)


def _no_work(step: Step, end: TurnEnd) -> None:
    bounds, asked_for = step.watch.work.bounds, end.reading is None
    if asked_for or bounds.told_of_no_work:
        escalate(step, end, EndReason.NO_WORK)
    else:
        bounds.told_of_no_work = True
        instruct(step, end, Decision.RETRY, "no_work")


def _failed(step: Step, end: TurnEnd) -> None:
    work = step.watch.work
    work.bounds.failures += 1
    stage = step.contract.stage(work.stage)
    if stage and stage.on_fail:
        step.watch.attempt.failed_steps.append(stage.id)
        work.stage, work.bounds.retries = stage.on_fail, 0
        instruct(step, end, Decision.BRANCH, "branch")
    else:
        instruct(step, end, Decision.RETRY, "retry")


def _passed(step: Step, end: TurnEnd) -> None:
    watch, work, contract = step.watch, step.watch.work, step.contract
    stage = contract.stage(work.stage)
    if stage and stage.next:
        work.passed.append(stage.id)
        work.stage, work.bounds.retries = stage.next, 0
        watch.verdict = Verdict.UNVERIFIED
        instruct(step, end, Decision.CONTINUE, "next_step")
    elif contract.review is Reviewer.AGENT and work.accepted != end.tree:
        watch.verdict = Verdict.NEEDS_REVIEW
        instruct(step, end, Decision.VERIFY, "review")
    else:
        _finish_or_ask(step, end)


def _finish_or_ask(step: Step, end: TurnEnd) -> None:
    watch, work = step.watch, step.watch.work
    if step.contract.needs_a_person and work.accepted != end.tree:
        watch.verdict = Verdict.NEEDS_REVIEW
        escalate(step, end, EndReason.REVIEWER_GATE)
    else:
        _finish(step, end)


def _finish(step: Step, end: TurnEnd) -> None:
    watch, work = step.watch, step.watch.work
    assert end.verification
    decide(step, end, Decision.FINISH, EndReason.VERIFIED)
    end.phase, end.verdict = Phase.SETTLED, Verdict.VERIFIED
    end.why = EndReason.VERIFIED_LATE if work.late else EndReason.VERIFIED
    if work.baseline and work.baseline.from_start:
        end.why = EndReason.VERIFIED_FROM_START
    watch.verdict, watch.attempt.end = Verdict.VERIFIED, AttemptEnd.TERMINAL
    # Questions from mid-turn need no answer now, but one that nobody has seen still pages.
    for page in watch.pages.values():
        if page.cause.request and page.cause.mid_turn and page.posted_at is not None:
            watch.requests.pop(page.cause.request.key, None)
    if end.verification.tree and not work.fixed:
        work.baseline = Baseline(end.verification.tree, end.verification.head, step.now)
    work.track(WorkEvent.VERIFIED, watch.turn_id)
    work.steps_verified = [*work.passed, work.stage] if work.stage else []
    work.stage, work.passed, work.bounds = None, [], Bounds()
    work.waived = work.waived if work.fixed else ()


def take_review(step: Step, end: TurnEnd, words: str) -> None:
    """Act on a second agent's review of the verified tree. Only a plain approval passes."""
    end.verification = step.watch.work.verification
    said = set(_REVIEW_VERDICT.findall(words))
    if end.verification is None or end.verification.tree != end.tree:
        decide(step, end, Decision.VERIFY, "tree_changed")
        end.phase, end.verification = Phase.VERIFYING, None
    elif said == {"REJECT"}:
        step.watch.verdict = Verdict.FAILED
        step.watch.work.bounds.failures += 1
        instruct(step, end, Decision.RETRY, "review_rejected")
    elif said == {"APPROVE"} and not _REVIEW_FINDING.search(words):
        _finish_or_ask(step, end)
    else:
        escalate(step, end, EndReason.REVIEW_UNCLEAR)


def accept(step: Step, end: TurnEnd, page: Page, caller: Caller) -> None:
    """Record that a person accepts this tree. That never waives a new failure."""
    work, verification = step.watch.work, end.verification
    assert verification
    _close(step, page, Resolution.ACCEPTED, caller)
    work.accepted = verification.tree
    if verification.verdict is Verdict.VERIFIED:
        _passed(step, end)
    else:
        # The verifier remembers old failures itself, and only until they pass.
        work.waived += tuple(f for f in verification.findings if f.issue in TAMPERING)
        recheck(step, "accepted")


def reject(step: Step, end: TurnEnd, page: Page, caller: Caller, note: str = "") -> None:
    _close(step, page, Resolution.REJECTED, caller)
    step.watch.verdict = Verdict.FAILED
    step.watch.work.bounds = Bounds(failures=step.watch.work.bounds.failures + 1)
    instruct(step, end, Decision.RETRY, "rejected", note=note)


def _close(step: Step, page: Page, what: Resolution, caller: Caller) -> None:
    page.quiet = None
    step.close(page, Outcome(what, caller.name))
    step.note(Event(what), caller, tree=step.watch.work.tree)


def recheck(step: Step, why: Literal["asked", "accepted", "tree_changed"]) -> None:
    """Give the ended turn a new `TurnEnd`, which goes straight to the verifier."""
    turn = step.watch.turn
    assert turn
    turn.end = TurnEnd(step.moment.new_id()[:8], phase=Phase.VERIFYING)
    turn.handled = False
    step.watch.holds.clear()
    step.note(Event.TURN_END, id=turn.end.id, label=why)
    decide(step, turn.end, Decision.VERIFY, why)


# ---- decisions and instructions ----


def supervision(step: Step) -> Supervision:
    return step.moment.rule.worker.supervision(step.contract, step.watch.work.bounds.failures)


def decide(step: Step, end: TurnEnd, decision: Decision, why: str) -> str:
    """Record the decision in the journal, and return its id."""
    decision_id = step.moment.new_id()[:8]
    facts = {"checkpoint": end.id, "decision": decision, "why": why}
    step.note(Event.DECISION, id=decision_id, policy=supervision(step), **facts)
    return decision_id


def escalate(step: Step, end: TurnEnd, why: EndReason) -> None:
    """Leave the ended turn to a person."""
    decide(step, end, Decision.ESCALATE, why)
    end.phase, end.why, end.verdict = Phase.SETTLED, why, step.watch.verdict


def instruct(
    step: Step,
    end: TurnEnd,
    decision: Decision,
    template: Template,
    not_before: float = 0,
    note: str = "",
) -> None:
    """Schedule an instruction. Past a limit, escalate and keep it for a person's `continue`."""
    watch, contract, policy = step.watch, step.contract, supervision(step)
    work, bounds = watch.work, watch.work.bounds
    review = decision is Decision.VERIFY
    if not review and decision is not Decision.RECOVER:
        repeated = bounds.rounds > 0 and bounds.tree == end.tree
        bounds.unchanged = bounds.unchanged + 1 if repeated and template != "next_step" else 0
        bounds.tree = end.tree
    if stop := _limit_reached(step, decision):
        escalate(step, end, stop)
        decision_id = ""
    else:
        decision_id = decide(step, end, decision, template)
        bounds.rounds += 1
        bounds.retries += decision in _TRIES_AGAIN
        end.phase = Phase.DUE
    facts = {
        "id": (instruction_id := step.moment.new_id()),
        "decision": decision,
        "template": template,
        "policy": policy,
        "contract": contract,
        "work": work,
        "note": note,
        "last_words": watch.turn.last_words if watch.turn else "",
    }
    by_policy = policy is Supervision.COLLABORATIVE_REVIEWER and template in ("next_step", "branch")
    end.instruction = HandoffInstruction(
        id=instruction_id,
        decision_id=decision_id,
        decision=decision,
        template=template,
        text=step.moment.word("review" if review else "instruction", facts),
        due_at=max(step.now + step.moment.policy.after, not_before),
        sent_as=Action.REVIEW if review else Action.CONTINUE,
        held=by_policy or (contract.risk is Risk.CRITICAL and not review),
    )


def _limit_reached(step: Step, decision: Decision) -> EndReason | None:
    watch, bounds, budget = step.watch, step.watch.work.bounds, step.contract.token_budget
    unchanged = bounds.unchanged >= UNCHANGED_ROUNDS
    limits = {
        EndReason.ABORTED: watch.attempt.end,
        EndReason.BACKGROUND_WORK: watch.turn and watch.turn.waits,
        EndReason.GOAL_PAUSED: watch.goal_paused,
        EndReason.TOKEN_BUDGET: budget is not None and bounds.tokens >= budget,
        EndReason.NO_CHANGE: unchanged and decision is not Decision.VERIFY,
        EndReason.RETRIES_SPENT: decision in _TRIES_AGAIN and bounds.retries >= RETRIES_A_STEP,
        EndReason.ROUNDS_SPENT: bounds.rounds >= ROUNDS_A_RUN,
    }
    return next((why for why, reached in limits.items() if reached), None)


def has_automation(step: Step, end: TurnEnd) -> bool:
    """Whether the config still backs what was decided about the ended turn."""
    recovers = end.instruction is not None and end.instruction.decision is Decision.RECOVER
    goes_on = step.moment.rule.go_on and end.instruction is not None and not end.verification
    return bool(step.moment.contract or recovers or goes_on)


def send_when_due(step: Step) -> None:
    """Send the scheduled instruction through the gates, hold it, or escalate."""
    watch, end = step.watch, step.watch.end
    if not (end and end.phase is Phase.DUE and has_automation(step, end)):
        return
    if breaches.wanted_job(step):  # the turn's changes have yet to be looked at
        return
    assert end.instruction
    due, sent_as = end.instruction, end.instruction.sent_as
    # A review is charged to `continue` unless the grant counts reviews apart.
    action = sent_as if sent_as in step.moment.rule.allow else Action.CONTINUE
    held = HoldReason.POLICY if due.held else gates.grant_problem(step, action)
    if watch.guard.breaches:
        escalate(step, end, EndReason.BREACH)
    elif gates.out_of_reach(step, sent_as):
        escalate(step, end, EndReason.OUT_OF_REACH)
    elif held and due.decision is Decision.RECOVER:
        escalate(step, end, EndReason.CANNOT_SEND)  # at once: the failure's page offers Continue
    elif not (step.defer_until(due.due_at) or step.defer_while_present()):
        _hand_off(step, end, due, action, held)


def _hand_off(
    step: Step, end: TurnEnd, due: HandoffInstruction, action: Action, held: WhyHeld | None
) -> None:
    if held:
        turn, private = step.watch.turn_id or "", due.template in _QUOTES_THE_THREAD
        hold = Hold(due.id, due.sent_as, turn, due.text, SUPERVISOR.name, why=held, private=private)
        step.watch.holds.append(hold)
    else:
        try:
            writes.reserve_instruction(step, action, due)
        except Refusal:
            # The host may be back, or the slot free, soon. If not, a person has to know.
            if not step.defer_until(due.due_at + step.stall):
                escalate(step, end, EndReason.CANNOT_SEND)
            return
    facts = {"id": due.id, "decision": due.decision_id, "template": due.template}
    step.note(Event.INSTRUCTION, **facts, held=held)
    end.phase = Phase.HANDED_OFF
