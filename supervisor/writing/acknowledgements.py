"""Whether an agent's message acknowledges a delta. Only its structure counts, never a word."""

import json
import re
from typing import Any

from ..model.commands import Write
from ..model.enums import Delivery
from ..model.revisions import Acknowledged, Delta, Revision
from ..model.step import Receipt, Step
from . import delivery
from .deltas import ID, unique_keys

SCHEMA = "codex.thread_evidence_ack.v1"
LONGEST = 8000
KEPT = 8

_LISTS = ("applied_claim_ids", "conflict_claim_ids", "evidence_refs")
_FIELDS = {"schema", "revision_id", "payload_fingerprint", "status", "current_revision_id", *_LISTS}
# It must open the message. Anywhere else it may be quoted, or given as an example.
_OPENING = re.compile(r"\s*(?:```(?:json)?[ \t]*\r?\n\s*)?(?=\{)", re.IGNORECASE)


def candidate(message: str) -> str | None:
    """The part of a message that is worth showing to `hear`, if any."""
    head = message[:LONGEST]
    return head if SCHEMA in head and _OPENING.match(head) else None


def hear(step: Step, message: str) -> None:
    waiting = [write for write in step.watch.writes if write.delta and write.awaits_acknowledgement]
    if not (waiting and (said := _parse(message))):
        return
    for write in waiting:
        if write.delta and _fits(said, write.delta):
            _take(step, write, write.delta, said)


def _parse(message: str) -> dict[str, Any] | None:
    if not (opening := _OPENING.match(message)):
        return None
    try:
        said, _ = json.JSONDecoder(object_pairs_hook=unique_keys).raw_decode(message, opening.end())
    except (ValueError, RecursionError):
        return None
    if said.keys() != _FIELDS or said["schema"] != SCHEMA:
        return None
    lists = [said[name] for name in _LISTS]
    texts = all(isinstance(each, list) and all(isinstance(x, str) for x in each) for each in lists)
    return said if texts else None


def _fits(said: dict[str, Any], delta: Delta) -> bool:
    if (said["revision_id"], said["payload_fingerprint"]) != (
        delta.revision_id,
        delta.payload_fingerprint,
    ):
        return False
    applied, conflicts = said["applied_claim_ids"], said["conflict_claim_ids"]
    current = said["current_revision_id"]
    match said["status"]:
        case Acknowledged.APPLIED:
            everything = sorted(applied) == sorted(delta.claim_ids)
            return everything and not conflicts and current == delta.revision_id
        case Acknowledged.CONFLICT:
            named = bool(conflicts) and set(conflicts) <= set(delta.claim_ids)
            return named and not applied and current == delta.base_revision_id
        case Acknowledged.STALE:
            real = current is None or (isinstance(current, str) and bool(ID.fullmatch(current)))
            other = current not in (delta.base_revision_id, delta.revision_id)
            return real and other and not (applied or conflicts)
    return False


def _take(step: Step, write: Write, delta: Delta, said: dict[str, Any]) -> None:
    watch, status = step.watch, Acknowledged(said["status"])
    delivery.settle(step, write, Delivery.DELIVERED)
    write.acknowledged, write.why = status, ""
    revisions = watch.revisions
    revision = Revision(delta.revision_id, delta.payload_fingerprint, status, delta.claim_ids)
    revisions.recent = [*revisions.recent, revision][-KEPT:]
    revisions.current = said["current_revision_id"]
    settled = delta.claim_ids if status is Acknowledged.APPLIED else ()
    disputed = dict.fromkeys([*revisions.conflicts, *said["conflict_claim_ids"]])
    revisions.conflicts = [name for name in disputed if name not in settled][-2 * KEPT :]
    watch.transitions += 1
    step.note(
        "acknowledged",
        id=write.id,
        revision=delta.revision_id,
        status=status,
        conflicts=sorted(set(said["conflict_claim_ids"])),
    )
    step.effects.append(Receipt(write))
