"""How closely a worker is led. The policies differ in when they step in, and in wording."""

from dataclasses import dataclass
from enum import StrEnum

from ..model.contract import Contract


class Trust(StrEnum):
    LOW = "low"
    STANDARD = "standard"
    HIGH = "high"


class Supervision(StrEnum):
    STRICT_VERIFIER = "strict_verifier"
    COLLABORATIVE_REVIEWER = "collaborative_reviewer"
    DIRECTIVE_LEAD = "directive_lead"


@dataclass(frozen=True)
class WorkerProfile:
    trust: Trust = Trust.STANDARD
    policy: Supervision | None = None  # none: chosen from trust, risk and failures


@dataclass(frozen=True)
class Manner:
    continues_from: float = 0  # the confidence below which it asks a person rather than continue
    holds_new_steps: bool = False
    verifies_progress: bool = False  # it runs the checks where another would say "go on"


MANNERS = {
    Supervision.STRICT_VERIFIER: Manner(),
    Supervision.COLLABORATIVE_REVIEWER: Manner(continues_from=0.8, holds_new_steps=True),
    Supervision.DIRECTIVE_LEAD: Manner(verifies_progress=True),
}


def supervision(profile: WorkerProfile, contract: Contract, failures: int) -> Supervision:
    if profile.policy:
        return profile.policy
    if profile.trust is Trust.HIGH and not contract.risky:
        return Supervision.STRICT_VERIFIER
    wary = contract.risky or profile.trust is Trust.LOW
    if failures >= (2 if wary else 3):
        return Supervision.DIRECTIVE_LEAD
    return Supervision.COLLABORATIVE_REVIEWER if wary else Supervision.STRICT_VERIFIER
