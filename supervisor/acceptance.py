"""What a verifier's receipt leads to. Nothing else makes a thread `terminal`."""

import re
from dataclasses import asdict

from . import asking
from .commands import Caller
from .contract import Reviewer
from .course import Bounds, CheckpointEvent, Decision, Phase
from .evidence import TAMPERING, Baseline, Issue, Verification
from .instructions import decide, escalate, instruct
from .pages import Outcome, Page
from .paging import refresh
from .step import Step
from .vocabulary import Verdict
from .watch import AttemptEnd

RERUNS = 2
_REVIEW_VERDICT = re.compile(r"VERDICT: *(APPROVE|REJECT)")
_REVIEW_FINDING = re.compile(r"^(?:Full review|Review) comments?:", re.MULTILINE)


def take_receipt(step: Step, checkpoint: CheckpointEvent, receipt: Verification) -> None:
    watch, course = step.watch, step.watch.course
    issues = {finding.issue for finding in receipt.findings}
    runs = [asdict(run) | {"output": None} for run in receipt.runs]
    facts = {"tree": receipt.tree, "runs": runs, "issues": sorted(issues), "reused": receipt.reused}
    step.note("verification", checkpoint=checkpoint.id, verdict=receipt.verdict, **facts)
    if Issue.TREE_CHANGED in issues and checkpoint.voided_runs < RERUNS:
        checkpoint.voided_runs += 1
        return
    checkpoint.verification = course.verification = receipt
    checkpoint.tree = course.tree = receipt.tree
    watch.verdict = receipt.verdict
    waived = receipt.tree == course.accepted and _only_in_doubt(receipt)
    if receipt.verdict is Verdict.VERIFIED or waived:
        _passed(step, checkpoint)
    elif receipt.verdict is not Verdict.FAILED:
        escalate(step, checkpoint, "tampering" if issues & set(TAMPERING) else "could_not_verify")
    elif checkpoint.peers:
        escalate(step, checkpoint, "shared_worktree")
    elif Issue.OUTSIDE_PATHS in issues and course.baseline and course.baseline.late:
        escalate(step, checkpoint, "late_baseline")  # the changes may be the owner's own
    else:
        _failed(step, checkpoint)


def _only_in_doubt(receipt: Verification) -> bool:
    """Every check passed, and only tampering stands against the pass."""
    passed = all(run.exit_code == 0 for run in receipt.runs)
    only_tampering = {finding.issue for finding in receipt.findings} <= set(TAMPERING)
    return receipt.verdict is Verdict.NEEDS_REVIEW and passed and only_tampering


def _failed(step: Step, checkpoint: CheckpointEvent) -> None:
    course = step.watch.course
    course.bounds.failures += 1
    stage = step.contract.stage(course.stage)
    if stage and stage.on_fail:
        step.watch.attempt.failed_steps.append(stage.id)
        course.stage, course.bounds.retries = stage.on_fail, 0
        instruct(step, checkpoint, Decision.BRANCH, "branch")
    else:
        instruct(step, checkpoint, Decision.RETRY, "retry")


def _passed(step: Step, checkpoint: CheckpointEvent) -> None:
    watch, course, contract = step.watch, step.watch.course, step.contract
    stage = contract.stage(course.stage)
    if stage and stage.next:
        course.passed.append(stage.id)
        course.stage, course.bounds.retries = stage.next, 0
        watch.verdict = Verdict.UNVERIFIED
        instruct(step, checkpoint, Decision.CONTINUE, "next_step")
    elif contract.review is Reviewer.AGENT and course.accepted != checkpoint.tree:
        watch.verdict = Verdict.NEEDS_REVIEW
        instruct(step, checkpoint, Decision.VERIFY, "review")
    else:
        _finish_or_ask(step, checkpoint)


def _finish_or_ask(step: Step, checkpoint: CheckpointEvent) -> None:
    watch, course = step.watch, step.watch.course
    if step.contract.needs_a_person and course.accepted != checkpoint.tree:
        watch.verdict = Verdict.NEEDS_REVIEW
        return escalate(step, checkpoint, "reviewer_gate")
    assert checkpoint.verification
    decide(step, checkpoint, Decision.FINISH, "verified")
    checkpoint.phase, checkpoint.verdict = Phase.SETTLED, Verdict.VERIFIED
    checkpoint.why = "verified_late" if course.baseline and course.baseline.late else "verified"
    watch.verdict, watch.attempt.end = Verdict.VERIFIED, AttemptEnd.TERMINAL
    asking.drop_paged(step)
    _move_baseline(step, checkpoint.verification.tree, checkpoint.verification.head)
    course.baseline_for = watch.turn_id
    course.began, course.stage, course.passed, course.bounds = False, None, [], Bounds()
    return None


def _move_baseline(step: Step, tree: str | None, head: str | None) -> None:
    if tree:
        step.watch.course.baseline = Baseline(tree, head, step.now)


def take_review(step: Step, checkpoint: CheckpointEvent, words: str) -> None:
    """A second agent's opinion of the tree that was verified. Only a plain approval passes."""
    receipt = checkpoint.verification = step.watch.course.verification
    said = set(_REVIEW_VERDICT.findall(words))
    if receipt is None or receipt.tree != checkpoint.tree:
        decide(step, checkpoint, Decision.VERIFY, "tree_changed")
        checkpoint.phase, checkpoint.verification = Phase.VERIFYING, None
    elif said == {"REJECT"}:
        step.watch.verdict = Verdict.FAILED
        step.watch.course.bounds.failures += 1
        instruct(step, checkpoint, Decision.RETRY, "review_rejected")
    elif said == {"APPROVE"} and not _REVIEW_FINDING.search(words):
        _finish_or_ask(step, checkpoint)
    else:
        escalate(step, checkpoint, "review_unclear")


def accept(step: Step, checkpoint: CheckpointEvent, page: Page, caller: Caller) -> None:
    """A person vouches for this tree's tests. That waives doubt, and never a failed check."""
    course, receipt = step.watch.course, checkpoint.verification
    assert receipt and course.baseline
    _close(step, page, "accepted", caller)
    course.accepted = receipt.tree
    if receipt.verdict is Verdict.VERIFIED:
        return _passed(step, checkpoint)
    # The old HEAD stays, since a contract may want a commit beyond it.
    _move_baseline(step, receipt.tree, course.baseline.head)
    recheck(step, "accepted")
    return None


def reject(step: Step, checkpoint: CheckpointEvent, page: Page, caller: Caller) -> None:
    _close(step, page, "rejected", caller)
    step.watch.verdict = Verdict.FAILED
    step.watch.course.bounds = Bounds(failures=step.watch.course.bounds.failures + 1)
    instruct(step, checkpoint, Decision.RETRY, "rejected")


def _close(step: Step, page: Page, what: str, caller: Caller) -> None:
    page.outcome, page.quiet = Outcome(what, caller.name), None
    refresh(step, page)
    step.note(what, by=caller.name, channel=caller.channel, tree=step.watch.course.tree)


def recheck(step: Step, why: str) -> None:
    """A new checkpoint on the turn that has ended, which goes straight to the verifier."""
    turn = step.watch.turn
    assert turn
    turn.checkpoint = CheckpointEvent(step.moment.new_id()[:8], phase=Phase.VERIFYING)
    turn.handled = False
    step.watch.holds.clear()
    step.note("checkpoint", id=turn.checkpoint.id, label=why)
    decide(step, turn.checkpoint, Decision.VERIFY, why)
