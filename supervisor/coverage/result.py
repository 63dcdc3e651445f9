"""What a ledger's own claims come to, in the published form of the result."""

from itertools import product
from typing import Any

from ..model.evidence import Extent
from .ledger import Claim, ClaimKind, Ledger, Outcome, Pair, Status

_Gaps = dict[Pair, dict[str, str]]


def result(ledger: Ledger) -> dict[str, Any]:
    missing: _Gaps = {}
    nonpassing: _Gaps = {}
    for pair in product(ledger.items, ledger.dimensions):
        named = {"item": pair[0], "dimension": pair[1]}
        if (check := ledger.checks.get(pair)) is None:
            missing[pair] = named
        elif check.outcome is not Outcome.PASS:
            nonpassing[pair] = named | {"outcome": check.outcome.value}
    claims = [_judge(claim, ledger.status, missing, nonpassing) for claim in ledger.claims]
    met = [claim["kind"] for claim in claims if claim["satisfied"]]
    satisfied = len(met) == len(claims)
    return {
        "input_valid": True,
        "all_claims_satisfied": satisfied,
        "highest_satisfied_claim": next((kind for kind in ClaimKind if kind in met), "none"),
        "declared_universe_status": ledger.status,
        # Never full: the ledger's author also chose its universe.
        "coverage": Extent.BOUNDED if satisfied else Extent.PARTIAL,
        "ledger_fingerprint": ledger.fingerprint(),
        "subject": ledger.subject,
        "cutoff": ledger.cutoff,
        "errors": [],
        "claim_results": claims,
        "summary": {
            "declared_items": len(ledger.items),
            "declared_dimensions": len(ledger.dimensions),
            "recorded_pairs": len(ledger.checks),
            "passing_pairs": len(ledger.checks) - len(nonpassing),
            "satisfied_claims": len(met),
            "unsatisfied_claims": len(claims) - len(met),
        },
    }


def refusal(errors: list[str]) -> dict[str, Any]:
    """The same fields, so that a reader need not test for any."""
    counts = ("declared_items", "declared_dimensions", "recorded_pairs", "passing_pairs")
    return {
        "input_valid": False,
        "all_claims_satisfied": False,
        "highest_satisfied_claim": "none",
        "declared_universe_status": None,
        "coverage": Extent.PARTIAL,
        "ledger_fingerprint": None,
        "subject": None,
        "cutoff": None,
        "errors": errors,
        "claim_results": [],
        "summary": dict.fromkeys((*counts, "satisfied_claims", "unsatisfied_claims"), 0),
    }


def _judge(claim: Claim, status: Status, missing: _Gaps, nonpassing: _Gaps) -> dict[str, Any]:
    def among(gaps: _Gaps) -> list[dict[str, str]]:
        pairs = product(claim.items, claim.dimensions) if gaps else ()
        return list(filter(None, map(gaps.get, pairs)))

    absent, failing = among(missing), among(nonpassing)
    overreaches = claim.kind is ClaimKind.FULL and status is Status.PARTIAL
    required = len(claim.items) * len(claim.dimensions)
    return {
        "id": claim.id,
        "kind": claim.kind,
        "satisfied": not (absent or failing or overreaches),
        "required_pairs": required,
        "passed_pairs": required - len(absent) - len(failing),
        "missing_pairs": absent,
        "nonpassing_pairs": failing,
        "reasons": ["declared_universe_is_partial"] if overreaches else [],
    }
