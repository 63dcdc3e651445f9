"""The JSON of `checkpoint`: what a supervisor needs to take over a thread, without its words."""

from collections.abc import Iterator
from dataclasses import asdict

from ...supervisor.model.commands import Write
from ...supervisor.model.enums import State, Verdict
from ...supervisor.model.pages import Page, PageKind
from ...supervisor.model.step import Step
from ...supervisor.model.watch import Watch
from ...supervisor.model.work import Phase
from ...supervisor.writing import gates
from ...supervisor.writing.delivery import DEADLINE
from ...supervisor.writing.deltas import protected_fingerprint
from ..engine.views import Json, timestamp

SCHEMA = "codex.thread_supervision.v1"
MOST = 8

# The kind of gate that a page stands for, who owns it, and what would close it.
_GATES = {
    PageKind.APPROVAL: ("approval", "user", "answered"),
    PageKind.INPUT: ("input", "user", "answered"),
    PageKind.QUESTION: ("input", "user", "answered"),
    PageKind.HANDOFF: ("approval", "user", "approved_or_dismissed"),
    PageKind.REVIEW: ("policy", "reviewer", "accepted_or_rejected"),
    PageKind.BREACH: ("policy", "user", "undone_or_dismissed"),
    PageKind.FAILED: ("external-action", "user", "next_turn"),
    PageKind.LOST: ("external-action", "external-system", "back_in_sight"),
}
_WITHOUT_SUBJECT = {
    "approval": "nothing_awaits_approval",
    "input": "nothing_is_asked",
    "policy": "no_review_or_breach_stands",
    "proof": "no_claim_awaits_proof",
    "external-action": "nothing_outside_blocks_it",
}


def checkpoint(step: Step, installation: str) -> Json:
    watch, rule, contract = step.watch, step.moment.rule, step.moment.contract
    owner = {"kind": "lease", "id": installation, "owner_task_id": None}
    owner |= {"owner_host_id": watch.host}
    return {
        "schema": SCHEMA,
        "goal": (contract and contract.goal) or None,
        "terminal_condition": "contract_verified" if contract else None,
        "reporting_cadence": "transition-only",
        "supervisor_task_id": installation,
        "supervisor_host_id": "gateway:local",
        "continuation_owner": owner if step.moment.holds_lease() else None,
        "heartbeat": None,
        "private_data_boundary": "metadata-only",
        "prohibited_mutations": list(rule.prohibit),
        "allowed_scope": list(rule.scope) or None,
        "private_evidence_refs": [f"journal:{watch.handle}"],
        "capability_candidate_refs": [],
        "targets": [_target(step)],
    }


def _target(step: Step) -> Json:
    watch, rule, revisions = step.watch, step.moment.rule, step.watch.revisions
    open_gates, pages = list(_gates(step)), list(watch.pages.values())
    reported = max((p for p in pages if p.posted_at), key=lambda p: p.posted_at or 0, default=None)
    verification, baseline = watch.work.verification, watch.work.baseline
    tree = verification and verification.tree
    evidence = {"baseline": baseline and baseline.tree, "verified_tree": tree}
    seen, inferred = _evidence(watch)
    return {
        "thread_id": watch.thread_id,
        "host_id": watch.host,
        "handle": watch.handle,
        "cursor": f"{watch.attempt.number}.{watch.transitions}",
        "authorization": {
            "allowed_actions": [action for action, count in rule.allow.items() if count],
            "conditions": {action: list(named) for action, named in rule.conditions.items()},
            "limits": [{"action": a, "remaining": gates.grant_left(step, a)} for a in rule.allow],
            "expires_at": timestamp(gates.grant_expires_at(step)) if rule.allow else None,
        },
        "state": watch.state,
        "active_turn_id": watch.turn_id if watch.running else None,
        "last_transition": watch.turn
        and {
            "turn_id": watch.turn.id,
            "to": watch.turn.status,
            "at": timestamp(watch.turn.ended_at),
        },
        "seen": seen,
        "inferred": inferred,
        "verified_claims": [
            {"claim": "contract_passed", "evidence_ref": f"tree:{tree}", "proof": watch.proof}
        ]
        if verification and watch.verdict is Verdict.VERIFIED
        else [],
        "open_gates": open_gates[:MOST],
        "more_open_gates": len(open_gates[MOST:]),
        # Out of sight, nobody can say that a gate has no subject.
        "not_applicable": [
            {"kind": kind, "status": "not-applicable", "reason": reason}
            for kind, reason in _WITHOUT_SUBJECT.items()
            if watch.in_sight and all(gate["kind"] != kind for gate in open_gates)
        ],
        "immutable_evidence": [{"kind": k, "ref": f"tree:{v}"} for k, v in evidence.items() if v],
        "protected_contract_fingerprint": protected_fingerprint(step),
        "current_contract_revision": revisions.current,
        "recent_revision_refs": [asdict(revision) for revision in revisions.recent],
        "pending_intervention": watch.pending and _pending(watch, watch.pending),
        "last_intervention_fingerprint": watch.writes[-1].fingerprint if watch.writes else None,
        "last_reported_transition_fingerprint": reported and reported.cause.key,
        "next_action": _next_action(watch, open_gates),
    }


def _pending(watch: Watch, write: Write) -> Json:
    return {
        "action": write.action,
        "id": write.id,
        "payload_fingerprint": write.fingerprint,
        "payload_ref": f"state:{watch.handle}/writes/{write.id}",
        "revision_id": write.delta and write.delta.revision_id,
        "delivery_state": write.delivery,
        "acknowledgement_state": "pending" if write.awaits_acknowledgement else "not-required",
        "deadline": timestamp(write.at + DEADLINE),
    }


def _gate(kind: str, owner: str, closed_by: str, subject: str, evidence: str, at: float) -> Json:
    return {
        "gate_id": f"{kind}:{subject}",
        "kind": kind,
        "subject_ref": subject,
        "eligibility_state": "eligible",
        "eligibility_evidence_ref": evidence,
        "eligibility_cutoff": timestamp(at),
        "eligibility_owner": "supervisor",
        "owner": owner,
        "required_transition": closed_by,
    }


def _stands(page: Page) -> bool:
    """Whether the page is an open gate. A dismissed request is, since it still blocks its agent."""
    return page.cause.kind in _GATES and not (page.settled if page.cause.request else page.outcome)


def _gates(step: Step) -> Iterator[Json]:
    watch, now = step.watch, step.now
    for page in filter(_stands, watch.pages.values()):
        yield _gate(*_GATES[page.cause.kind], f"page:{page.id}", page.cause.key, now)
    if (write := watch.pending) and write.delta:
        subject = f"revision:{write.delta.revision_id}"
        yield _gate("proof", "target", "acknowledged", subject, write.id, now)
    if conflicts := watch.revisions.conflicts:
        subject, revision = f"claims:{','.join(conflicts)}", watch.revisions.recent[-1].id
        yield _gate("proof", "user", "applied_or_dismissed", subject, f"revision:{revision}", now)
    if step.moment.contract and watch.verdict in (Verdict.UNVERIFIED, Verdict.FAILED):
        tree = f"tree:{watch.work.tree}"
        yield _gate("proof", "target", "verified", f"turn:{watch.turn_id}", tree, now)


def _evidence(watch: Watch) -> tuple[list[Json], list[Json]]:
    turn, verification = watch.turn, watch.work.verification
    seen, inferred = [], []
    told = inferred if watch.source.inferred else seen
    if turn:
        told.append({"what": "turn", "value": turn.status})
    for request in watch.requests.values():
        if not request.key.startswith("last-words:"):
            told.append({"what": "request", "value": request.kind})
    if verification:
        seen.append({"what": "verification", "value": verification.verdict})
        seen.append({"what": "proof", "value": verification.proof})
    seen += [{"what": "breach", "value": reason} for reason in watch.guard.breaches]
    if turn and turn.asked:
        inferred.append({"what": "question", "value": "asked"})
    if watch.stall:
        inferred.append({"what": "stall", "value": watch.stall.cause})
    if read := watch.end and watch.end.reading:
        inferred.append({"what": "ending", "value": read.label, "confidence": read.confidence})
    elif watch.verdict is Verdict.UNVERIFIED:
        inferred.append({"what": "ending", "value": "claims_done"})
    return seen[-MOST:], inferred[-MOST:]


def _next_action(watch: Watch, open_gates: list[Json]) -> str:
    phase = watch.end and watch.end.phase
    for action, applies in (
        ("none", watch.state is State.TERMINAL or not watch.watched),
        ("recheck", not watch.in_sight),
        ("wait_for_person", any(gate["owner"] in ("user", "reviewer") for gate in open_gates)),
        ("wait_for_acknowledgement", watch.pending and watch.pending.awaits_acknowledgement),
        ("verify", phase in (Phase.READING, Phase.VERIFYING)),
        ("continue", phase is Phase.DUE),
    ):
        if applies:
            return action
    return "wait"
