"""What a verifier's receipt leads to. Nothing else makes a thread `terminal`."""

import re
from dataclasses import asdict

from ..model.commands import Caller
from ..model.contract import Reviewer
from ..model.enums import Verdict
from ..model.evidence import TAMPERING, Baseline, Issue, Verification
from ..model.pages import Outcome, Page
from ..model.step import Step
from ..model.watch import AttemptEnd
from ..model.work import Bounds, Decision, Phase, TurnEnd
from ..paging.reconciling import refresh
from ..watching import mid_turn
from .instructions import decide, escalate, instruct

RERUNS = 2
_REVIEW_VERDICT = re.compile(r"VERDICT: *(APPROVE|REJECT)")
_REVIEW_FINDING = re.compile(r"^(?:Full review|Review) comments?:", re.MULTILINE)


def take_receipt(step: Step, end: TurnEnd, receipt: Verification) -> None:
    watch, work = step.watch, step.watch.work
    issues = {finding.issue for finding in receipt.findings}
    runs = [asdict(run) | {"output": None} for run in receipt.runs]
    facts = {"tree": receipt.tree, "runs": runs, "issues": sorted(issues), "reused": receipt.reused}
    step.note("verification", checkpoint=end.id, verdict=receipt.verdict, **facts)
    if Issue.TREE_CHANGED in issues and end.voided_runs < RERUNS:
        end.voided_runs += 1
        return
    end.verification = work.verification = receipt
    end.tree = work.tree = receipt.tree
    watch.verdict = receipt.verdict
    waived = receipt.tree == work.accepted and _only_in_doubt(receipt)
    if receipt.verdict is Verdict.VERIFIED or waived:
        _passed(step, end)
    elif receipt.verdict is not Verdict.FAILED:
        escalate(step, end, "tampering" if issues & set(TAMPERING) else "could_not_verify")
    elif end.peers:
        escalate(step, end, "shared_worktree")
    elif Issue.OUTSIDE_PATHS in issues and work.baseline and work.baseline.late:
        escalate(step, end, "late_baseline")  # the changes may be the owner's own
    else:
        _failed(step, end)


def _only_in_doubt(receipt: Verification) -> bool:
    """Every check passed, and only tampering stands against the pass."""
    passed = all(run.exit_code == 0 for run in receipt.runs)
    only_tampering = {finding.issue for finding in receipt.findings} <= set(TAMPERING)
    return receipt.verdict is Verdict.NEEDS_REVIEW and passed and only_tampering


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
        return escalate(step, end, "reviewer_gate")
    assert end.verification
    decide(step, end, Decision.FINISH, "verified")
    end.phase, end.verdict = Phase.SETTLED, Verdict.VERIFIED
    end.why = "verified_late" if work.baseline and work.baseline.late else "verified"
    watch.verdict, watch.attempt.end = Verdict.VERIFIED, AttemptEnd.TERMINAL
    mid_turn.drop_paged(step)
    _move_baseline(step, end.verification.tree, end.verification.head)
    work.baseline_for = watch.turn_id
    work.began, work.stage, work.passed, work.bounds = False, None, [], Bounds()
    return None


def _move_baseline(step: Step, tree: str | None, head: str | None) -> None:
    if tree:
        step.watch.work.baseline = Baseline(tree, head, step.now)


def take_review(step: Step, end: TurnEnd, words: str) -> None:
    """A second agent's opinion of the tree that was verified. Only a plain approval passes."""
    receipt = end.verification = step.watch.work.verification
    said = set(_REVIEW_VERDICT.findall(words))
    if receipt is None or receipt.tree != end.tree:
        decide(step, end, Decision.VERIFY, "tree_changed")
        end.phase, end.verification = Phase.VERIFYING, None
    elif said == {"REJECT"}:
        step.watch.verdict = Verdict.FAILED
        step.watch.work.bounds.failures += 1
        instruct(step, end, Decision.RETRY, "review_rejected")
    elif said == {"APPROVE"} and not _REVIEW_FINDING.search(words):
        _finish_or_ask(step, end)
    else:
        escalate(step, end, "review_unclear")


def accept(step: Step, end: TurnEnd, page: Page, caller: Caller) -> None:
    """A person vouches for this tree's tests. That waives doubt, and never a failed check."""
    work, receipt = step.watch.work, end.verification
    assert receipt and work.baseline
    _close(step, page, "accepted", caller)
    work.accepted = receipt.tree
    if receipt.verdict is Verdict.VERIFIED:
        return _passed(step, end)
    # The old HEAD stays, since a contract may want a commit beyond it.
    _move_baseline(step, receipt.tree, work.baseline.head)
    recheck(step, "accepted")
    return None


def reject(step: Step, end: TurnEnd, page: Page, caller: Caller) -> None:
    _close(step, page, "rejected", caller)
    step.watch.verdict = Verdict.FAILED
    step.watch.work.bounds = Bounds(failures=step.watch.work.bounds.failures + 1)
    instruct(step, end, Decision.RETRY, "rejected")


def _close(step: Step, page: Page, what: str, caller: Caller) -> None:
    page.outcome, page.quiet = Outcome(what, caller.name), None
    refresh(step, page)
    step.note(what, by=caller.name, channel=caller.channel, tree=step.watch.work.tree)


def recheck(step: Step, why: str) -> None:
    """A new checkpoint on the turn that has ended, which goes straight to the verifier."""
    turn = step.watch.turn
    assert turn
    turn.end = TurnEnd(step.moment.new_id()[:8], phase=Phase.VERIFYING)
    turn.handled = False
    step.watch.holds.clear()
    step.note("checkpoint", id=turn.end.id, label=why)
    decide(step, turn.end, Decision.VERIFY, why)
