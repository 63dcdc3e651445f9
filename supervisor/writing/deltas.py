"""Evidence deltas: checks a caller's draft, and recognises the agent's acknowledgement.

One invalid part rejects the whole draft, and the refusal names that part.
"""

import hashlib
import json
import re
from collections.abc import Collection
from dataclasses import asdict, replace
from enum import StrEnum
from typing import Any, TypeVar

from ..model.commands import Write
from ..model.enums import Action, Delivery, ErrorCode, Refusal
from ..model.revisions import (
    Acknowledged,
    Authority,
    Claim,
    Delta,
    Operation,
    Relation,
    Revision,
    Standing,
)
from ..model.step import Event, Receipt, Step
from . import delivery

SCHEMA = "codex.thread_evidence_delta.v1"
ACKNOWLEDGEMENT_SCHEMA = "codex.thread_evidence_ack.v1"
ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.:-]{0,63}")
MOST_CLAIMS = 16
MOST_REFERENCES = 8
LONGEST_VALUE = 500
LONGEST_REFERENCE = 200
LONGEST_ENVELOPE = 8800  # with the words around it, it must fit the 10,000 that a hook hands over
LONGEST_ACKNOWLEDGEMENT = 8000
KEPT_REVISIONS = 8

_FIXED = {
    "schema": SCHEMA,
    "scope_effect": "none",
    "authority_effect": "none",
    "ack_required": True,
}
_DERIVED = ("base_revision_id", "protected_contract_fingerprint", "payload_fingerprint")
_FIELDS = ("relation", "claims", "supersedes_revision_ids", "revision_id", *_DERIVED, *_FIXED)
_CLAIM_FIELDS = ("claim_id", "operation", "status", "value", "authority", "evidence_refs")
_OPERATIONS = {
    Relation.AMENDS: (Operation.ADD, Operation.REPLACE),
    Relation.RETRACTS: (Operation.WITHDRAW,),
    Relation.SUPERSEDES: tuple(Operation),
}
_LISTS = ("applied_claim_ids", "conflict_claim_ids", "evidence_refs")
_ACK_FIELDS = {"schema", "revision_id", "payload_fingerprint", "status", "current_revision_id"}
# An acknowledgement must open its message. Anywhere else it may be a quotation or an example.
_OPENING = re.compile(r"\s*(?:```(?:json)?[ \t]*\r?\n\s*)?(?=\{)", re.IGNORECASE)

Word = TypeVar("Word", bound=StrEnum)


def invalid(problem: str, claim: str | None = None, **details: object) -> Refusal:
    return Refusal(ErrorCode.INVALID_ARGUMENT, "bad_delta", problem=problem, claim=claim, **details)


def fingerprint(*parts: object) -> str:
    return f"sha256:{hashlib.sha256(json.dumps(parts).encode()).hexdigest()}"


def protected_fingerprint(step: Step) -> str:
    """A fingerprint of what only the user may change: the contract, grant and prohibitions."""
    rule, contract = step.moment.rule, step.moment.contract
    grant = sorted(rule.allow.items()), rule.expires, sorted(rule.conditions.items())
    return fingerprint(contract and asdict(contract), grant, rule.prohibit, rule.scope)


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("a key is given twice")
    return found


def _lower_keys(given: Any) -> Any:
    """Lower-case an object's keys, unless two would clash: one is then refused as unknown."""
    if not isinstance(given, dict):
        return given
    lowered = {key.strip().lower(): value for key, value in given.items()}
    return lowered if len(lowered) == len(given) else given


def build(step: Step, text: str, by_person: bool) -> Delta:
    try:
        draft = _lower_keys(json.loads(text, object_pairs_hook=_unique_keys))
    except (ValueError, RecursionError) as error:
        raise invalid("not_json", error=str(error)[:100]) from None
    _require_fields(draft, _FIELDS, None)
    relation, listed = _word(Relation, draft, "relation", None), draft.get("claims")
    if not (isinstance(listed, list) and 0 < len(listed) <= MOST_CLAIMS):
        raise invalid("claims", most=MOST_CLAIMS)
    claims: list[Claim] = []
    for number, given in enumerate(listed, 1):
        claims.append(claim := _claim(_lower_keys(given), number, relation, by_person))
        if claim.claim_id in (earlier.claim_id for earlier in claims[:-1]):
            raise invalid("twice", claim.claim_id)
    delta = Delta(
        revision_id=_revision_id(step, draft.get("revision_id")),
        base_revision_id=step.watch.revisions.current,
        protected_contract_fingerprint=protected_fingerprint(step),
        relation=relation,
        supersedes_revision_ids=_superseded(step, draft, relation, claims),
        claims=tuple(claims),
    )
    covered = (step.watch.thread_id, Action.SEND_DELTA, asdict(delta))
    delta = replace(delta, payload_fingerprint=fingerprint(*covered))
    for name, expected in (_FIXED | {name: getattr(delta, name) for name in _DERIVED}).items():
        if draft.get(name, expected) != expected:
            raise invalid("differs", field=name, expected=json.dumps(expected))
    # A hook's limit counts an emoji as two.
    length = len(json.dumps(envelope(delta), ensure_ascii=False).encode("utf-16-le")) // 2
    if length > LONGEST_ENVELOPE:
        raise invalid("too_long", longest=LONGEST_ENVELOPE)
    return delta


def envelope(delta: Delta) -> dict[str, object]:
    claims = [asdict(claim) | {"value": json.loads(claim.value)} for claim in delta.claims]
    return {"schema": SCHEMA} | asdict(delta) | {"claims": claims} | _FIXED


def _require_fields(given: object, known: Collection[str], claim: str | None) -> None:
    if not isinstance(given, dict):
        raise invalid("not_an_object", claim)
    if unknown := [name for name in given if name not in known]:
        raise invalid("unknown_field", claim, field=unknown[0][:80], valid=list(known))


def _word(kind: type[Word], given: dict[str, Any], field: str, claim: str | None) -> Word:
    try:
        return kind(re.sub(r"[_ ]", "-", given[field].strip().lower()))
    except (KeyError, AttributeError, ValueError):
        raise invalid("word", claim, field=field, valid=list(kind)) from None


def _is_id(value: object) -> bool:
    return isinstance(value, str) and ID.fullmatch(value) is not None


def _claim(given: Any, number: int, relation: Relation, by_person: bool) -> Claim:
    named = isinstance(given, dict) and _is_id(given.get("claim_id"))
    name = given["claim_id"] if named else f"number {number}"
    _require_fields(given, _CLAIM_FIELDS, name)
    if not named:
        raise invalid("id", name, field="claim_id")
    operation = _word(Operation, given, "operation", name)
    status = _word(Standing, given, "status", name)
    authority = _word(Authority, given, "authority", name) if given.get("authority") else None
    references = given.get("evidence_refs") or []
    if operation not in _OPERATIONS[relation]:
        raise invalid("operation", name, relation=relation, valid=list(_OPERATIONS[relation]))
    if (operation is Operation.WITHDRAW) != (status is Standing.WITHDRAWN):
        raise invalid("withdrawal", name)
    if not (
        isinstance(references, list)
        and len(references) <= MOST_REFERENCES
        and all(isinstance(r, str) and 0 < len(r.strip()) <= LONGEST_REFERENCE for r in references)
    ):
        raise invalid("references", name, most=MOST_REFERENCES, longest=LONGEST_REFERENCE)
    if status is Standing.VERIFIED and not (authority and references):
        raise invalid("unproven", name)
    if authority is Authority.USER and not by_person:
        raise invalid("not_the_user", name)
    try:
        value = json.dumps(given.get("value"), ensure_ascii=False, allow_nan=False)
        "".join([value, *references]).encode()  # half a surrogate pair could not be stored
    except (ValueError, RecursionError):
        value = None
    if value is None or len(value) > LONGEST_VALUE + len('""'):
        raise invalid("value", name, longest=LONGEST_VALUE)
    return Claim(name, operation, status, value, authority, tuple(r.strip() for r in references))


def _revision_id(step: Step, given: Any) -> str:
    if given is None:
        return f"rev-{step.moment.new_id()[:8]}"
    if not _is_id(given):
        raise invalid("id", field="revision_id")
    watch = step.watch
    sent = (write.delta.revision_id for write in watch.writes if write.delta)
    if given in (watch.revisions.current, *(known.id for known in watch.revisions.recent), *sent):
        raise invalid("used", revision=given)
    return given


def _superseded(
    step: Step, draft: dict[str, Any], relation: Relation, claims: list[Claim]
) -> tuple[str, ...]:
    named, revisions = draft.get("supersedes_revision_ids") or [], step.watch.revisions
    well_formed = isinstance(named, list) and all(map(_is_id, named))
    if not well_formed or bool(named) != (relation is Relation.SUPERSEDES):
        raise invalid("supersedes")
    applied = {r.id: r.claim_ids for r in revisions.recent if r.status is Acknowledged.APPLIED}
    carried = {claim.claim_id for claim in claims}
    for revision in named:
        if revision not in applied and revision != revisions.current:
            raise invalid("unknown_revision", revision=revision, valid=list(applied))
        if left_out := [name for name in applied.get(revision, ()) if name not in carried]:
            raise invalid("left_out", left_out[0], revision=revision)
    return tuple(dict.fromkeys(named))


# ---- acknowledgements ----


def possible_acknowledgement(message: str) -> str | None:
    """The part of a message that is worth passing to `take_acknowledgement`, if any."""
    head = message[:LONGEST_ACKNOWLEDGEMENT]
    return head if ACKNOWLEDGEMENT_SCHEMA in head and _OPENING.match(head) else None


def take_acknowledgement(step: Step, message: str) -> None:
    """Settle the delta that the message acknowledges. Only its JSON counts, never its prose."""
    for write in step.watch.writes:
        if write.delta and write.awaits_acknowledgement:
            said = _parse(message)
            if said and _fits(said, write.delta):
                _acknowledge(step, write, write.delta, said)


def _parse(message: str) -> dict[str, Any] | None:
    if not (opening := _OPENING.match(message)):
        return None
    decoder = json.JSONDecoder(object_pairs_hook=_unique_keys)
    try:
        said, _ = decoder.raw_decode(message, opening.end())
    except (ValueError, RecursionError):
        return None
    if said.keys() != {*_ACK_FIELDS, *_LISTS} or said["schema"] != ACKNOWLEDGEMENT_SCHEMA:
        return None
    lists = [said[name] for name in _LISTS]
    texts = all(isinstance(each, list) and all(isinstance(x, str) for x in each) for each in lists)
    return said if texts else None


def _fits(said: dict[str, Any], delta: Delta) -> bool:
    named = said["revision_id"], said["payload_fingerprint"]
    if named != (delta.revision_id, delta.payload_fingerprint):
        return False
    applied, conflicts = said["applied_claim_ids"], said["conflict_claim_ids"]
    current = said["current_revision_id"]
    match said["status"]:
        case Acknowledged.APPLIED:
            everything = sorted(applied) == sorted(delta.claim_ids)
            return everything and not conflicts and current == delta.revision_id
        case Acknowledged.CONFLICT:
            known = bool(conflicts) and set(conflicts) <= set(delta.claim_ids)
            return known and not applied and current == delta.base_revision_id
        case Acknowledged.STALE:
            real = current is None or _is_id(current)
            other = current not in (delta.base_revision_id, delta.revision_id)
            return real and other and not (applied or conflicts)
    return False


def _acknowledge(step: Step, write: Write, delta: Delta, said: dict[str, Any]) -> None:
    watch, status = step.watch, Acknowledged(said["status"])
    delivery.settle(step, write, Delivery.DELIVERED)
    write.acknowledged, write.why = status, ""
    revisions = watch.revisions
    revision = Revision(delta.revision_id, delta.payload_fingerprint, status, delta.claim_ids)
    revisions.recent = [*revisions.recent, revision][-KEPT_REVISIONS:]
    revisions.current = said["current_revision_id"]
    settled = delta.claim_ids if status is Acknowledged.APPLIED else ()
    disputed = dict.fromkeys([*revisions.conflicts, *said["conflict_claim_ids"]])
    revisions.conflicts = [name for name in disputed if name not in settled][-2 * KEPT_REVISIONS :]
    watch.transitions += 1
    conflicts = sorted(set(said["conflict_claim_ids"]))
    step.note(
        Event.ACKNOWLEDGED, id=write.id, revision=revision.id, status=status, conflicts=conflicts
    )
    step.effects.append(Receipt(write))
