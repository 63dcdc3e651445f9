"""The stored form of deltas, which correct the facts that a thread works from."""

from dataclasses import dataclass, field
from enum import StrEnum


class Relation(StrEnum):
    AMENDS = "amends"
    RETRACTS = "retracts"
    SUPERSEDES = "supersedes"


class Operation(StrEnum):
    ADD = "add"
    REPLACE = "replace"
    WITHDRAW = "withdraw"


class Standing(StrEnum):
    VERIFIED = "verified"
    HYPOTHESIS = "hypothesis"
    WITHDRAWN = "withdrawn"


class Authority(StrEnum):
    USER = "user"
    PRIMARY_SOURCE = "primary-source"
    VERIFIED_TOOL_OUTPUT = "verified-tool-output"
    OBSERVER_INFERENCE = "observer-inference"


class Acknowledged(StrEnum):
    APPLIED = "applied"
    CONFLICT = "conflict"
    STALE = "stale"


@dataclass(frozen=True)
class Claim:
    claim_id: str
    operation: Operation
    status: Standing
    value: str  # as JSON
    authority: Authority | None
    evidence_refs: tuple[str, ...]


@dataclass(frozen=True)
class Delta:
    revision_id: str
    base_revision_id: str | None
    protected_contract_fingerprint: str
    relation: Relation
    supersedes_revision_ids: tuple[str, ...]
    claims: tuple[Claim, ...]
    payload_fingerprint: str = ""

    @property
    def claim_ids(self) -> tuple[str, ...]:
        return tuple(claim.claim_id for claim in self.claims)


@dataclass(frozen=True)
class Revision:
    id: str
    fingerprint: str
    status: Acknowledged
    claim_ids: tuple[str, ...]


@dataclass(slots=True)
class Revisions:
    current: str | None = None  # the last that the agent says it has applied
    recent: list[Revision] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)  # the ids of claims that it disputes
