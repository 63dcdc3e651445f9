"""What `status` and the write commands say in JSON: never output, arguments or file paths."""

from datetime import UTC, datetime
from typing import Any

from ...supervisor.model.commands import Write
from ...supervisor.model.enums import Action, State, Verdict
from ...supervisor.model.evidence import Verification
from ...supervisor.model.step import Step
from ...supervisor.model.task import TaskPhase, TaskState
from ...supervisor.model.watch import Watch
from ...supervisor.writing import gates
from ...templates.untrusted import label
from ...templates.words import say

Json = dict[str, Any]

_PHASES = {State.ATTENTION: "blocked", State.FAILED: "failed", State.TERMINAL: "ready"}


def timestamp(at: float | None) -> str | None:
    if not at:
        return None
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def thread(step: Step) -> Json:
    watch, progress, pending = step.watch, step.watch.progress, step.watch.pending
    contract, allowed = step.moment.contract, step.moment.rule.allow
    baseline, verification = watch.work.baseline, watch.work.verification
    stage, diff = contract and contract.stage(watch.work.stage), verification and verification.diff
    pages = watch.open_pages
    note = say("replies.note", watch=watch, page=pages[0] if pages else None)
    return {
        "handle": watch.handle,
        "threadId": watch.thread_id,
        "hostId": watch.host,
        "source": watch.source,
        "inferred": watch.source.inferred,
        "state": watch.state,
        "verdict": watch.verdict,
        "proof": watch.proof,
        "changedSinceVerdict": bool(watch.judged and watch.work.outdated),
        "sharedCheckout": bool(watch.judged and watch.work.shared_with),
        "launchId": watch.thread_id,
        "taskId": watch.turn_id,
        "project": label(watch.cwd.rpartition("/")[2], 200),
        "title": watch.title and label(watch.title, 200),
        "note": note,
        "line": say("replies.thread_line", watch=watch, note=note),
        "sight": watch.sight,
        "stalled": watch.stall is not None,
        "failure": watch.turn and watch.turn.failure,
        "goalActive": watch.goal_active,
        "task": watch.task and watch.task.id,
        "attempt": watch.attempt.number,
        "attemptEnd": watch.attempt.end,
        "evidenceLevel": _evidence_level(watch),
        "phase": _PHASES.get(watch.state) or _working_phase(watch),
        "lastActivityAt": timestamp(progress.last_activity_at),
        "lastProductiveAt": timestamp(progress.last_productive_at),
        "activity": {
            "readOnlyToolCount": progress.reads,
            "writeToolCount": progress.writes,
            "testToolCount": progress.tests,
            "failedToolCount": progress.failures,
        },
        "contract": contract and (contract.name or "rule"),
        "step": stage and stage.id,
        "worktree": baseline
        and {
            "baselineHead": baseline.head,
            "baselineLate": baseline.late,
            "baselineFromStart": baseline.from_start,
            "statusDigest": watch.work.tree,
            "changedFileCount": diff and diff.files,
            "insertions": diff and diff.insertions,
            "deletions": diff and diff.deletions,
        },
        "validation": _validation(verification),
        "grant": {
            "remaining": {action: gates.grant_left(step, action) for action in allowed},
            "expiresAt": timestamp(gates.grant_expires_at(step)) if allowed else None,
        },
        "pending": pending
        and {"id": pending.id, "action": pending.action, "delivery": pending.delivery},
        "mutedUntil": timestamp(watch.muted_until),
        "open": [
            {
                "page": p.id,
                "kind": p.cause.kind,
                "pagedAt": timestamp(p.posted_at),
                "quiet": p.quiet,
            }
            for p in pages
        ],
    }


def task(watch: Watch, earlier: Watch | None) -> Json:
    """`earlier` is the task that it waits for. Unlike a thread's JSON, this names a folder."""
    task, found = watch.task, watch.work.verification
    assert task
    waiting = watch.task_state is TaskState.WAITING
    return {
        "id": task.id,
        "project": task.project,
        "state": watch.task_state,
        "handle": watch.handle if watch.has_thread else None,
        "threadId": watch.thread_id if watch.has_thread else None,
        "hostId": watch.host,
        "base": task.base,
        "branch": task.branch,
        "worktree": task.worktree,
        "verdict": watch.verdict,
        "proof": watch.proof,
        "diff": found and vars(found.diff),
        "tokens": task.tokens,
        "passes": list(watch.passes),
        "after": earlier and earlier.task and earlier.task.id,
        "waitsFor": task.waits if waiting else None,
        "promoting": task.phase is TaskPhase.PROMOTING,
        "problem": task.problem and task.problem.obstacle,
        "commit": task.commit,
        "url": task.url,
    }


def _validation(verification: Verification | None) -> Json:
    if verification is None:
        nothing = {"proof": None, "evidenceRef": None, "exitCodes": [], "issues": []}
        return {"status": "not_run", **nothing}
    issues = () if verification.verdict is Verdict.VERIFIED else verification.findings
    return {
        "status": verification.verdict,
        "proof": verification.proof,
        "evidenceRef": verification.tree,
        "exitCodes": [run.exit_code for run in verification.runs],
        "issues": sorted({finding.issue for finding in issues}),
    }


def _evidence_level(watch: Watch) -> str:
    if watch.verdict is Verdict.VERIFIED:
        return "verified"
    if watch.progress.last_productive_at:
        return "productive"
    return "active" if watch.turn else "alive"


def _working_phase(watch: Watch) -> str:
    progress = watch.progress
    if not (watch.running and progress.last_productive_at) or progress.reads_in_a_row:
        return "observing"
    return "testing" if progress.testing else "editing"


def envelope(watch: Watch, write: Write) -> Json:
    result: Json = {
        "ok": True,
        "action": write.action,
        "launchId": watch.thread_id,
        "handle": watch.handle,
        "reason": write.reason,
        "idempotencyKey": write.key,
        "timestamp": timestamp(write.at),
        "nonce": write.nonce,
    }
    if write.action is Action.ABORT:
        result["preserve"] = {
            "worktree": True,
            "journal": True,
            "receipt": True,
            "cleanupInvoked": False,
        }
    return result
