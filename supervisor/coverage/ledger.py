"""The parts of a valid coverage ledger, and its limits."""

import hashlib
import json
from dataclasses import dataclass
from enum import StrEnum

SCHEMA = "capability.evidence_coverage.v1"
MOST_BYTES = 2_000_000
MOST_ITEMS = 2048
MOST_DIMENSIONS = 32
MOST_PAIRS = 4096
MOST_CLAIMS = 128
MOST_REFERENCES = 16
LONGEST_NAME = 512  # the result repeats a name for each of its pairs

Pair = tuple[str, str]  # an item and a dimension


class Status(StrEnum):
    COMPLETE = "complete"
    PARTIAL = "partial"


class Outcome(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    BLOCKED = "blocked"


class ClaimKind(StrEnum):
    FULL = "full_matrix"
    BOUNDED = "bounded_matrix"


@dataclass(frozen=True)
class Check:
    outcome: Outcome
    evidence_refs: list[str]


@dataclass(frozen=True)
class Claim:
    id: str
    kind: ClaimKind
    items: list[str]
    dimensions: list[str]


@dataclass(frozen=True)
class Ledger:
    """A parsed ledger, in which every list is sorted."""

    subject: str
    cutoff: str
    status: Status
    items: list[str]
    dimensions: list[str]
    evidence_refs: list[str]
    checks: dict[Pair, Check]
    claims: list[Claim]

    def fingerprint(self) -> str:
        """Return a hash that is the same for any order, spacing or encoding of the file."""
        universe = ("status", "items", "dimensions", "evidence_refs")
        content = {
            "schema": SCHEMA,
            "subject": self.subject,
            "cutoff": self.cutoff,
            "universe": {name: getattr(self, name) for name in universe},
            "checks": [
                {"item": item, "dimension": dimension, **vars(self.checks[item, dimension])}
                for item, dimension in sorted(self.checks)
            ],
            "claims": [vars(claim) for claim in self.claims],
        }
        text = json.dumps(content, sort_keys=True, separators=(",", ":"))
        return f"sha256:{hashlib.sha256(text.encode()).hexdigest()}"
