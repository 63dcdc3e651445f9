"""Judges a ledger: by its own claims for the `coverage` command, or against a contract."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from itertools import product
from typing import Any

from ..model.evidence import Coverage, Demand, Extent, Gap, Issue
from .ledger import MOST_ITEMS, MOST_PAIRS, Check, Claim, ClaimKind, Ledger, Outcome, Pair, Status
from .parsing import Invalid, normalized, parse, printable

KEPT_GAPS = 40
KEPT_FLAWS = 10
MISSING = "missing"

_Gaps = dict[Pair, dict[str, str]]


def result(ledger: Ledger) -> dict[str, Any]:
    """Return the JSON that `threadwarden coverage` prints for a valid ledger."""
    missing: _Gaps = {}
    nonpassing: _Gaps = {}
    for pair in product(ledger.items, ledger.dimensions):
        named = {"item": pair[0], "dimension": pair[1]}
        if (check := ledger.checks.get(pair)) is None:
            missing[pair] = named
        elif check.outcome is not Outcome.PASS:
            nonpassing[pair] = named | {"outcome": check.outcome.value}
    claims = [_claim_result(claim, ledger.status, missing, nonpassing) for claim in ledger.claims]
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
    """Return the JSON for an invalid ledger, with the same fields so that none need be tested."""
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


def _claim_result(
    claim: Claim, status: Status, missing: _Gaps, nonpassing: _Gaps
) -> dict[str, Any]:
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


def against_contract(demand: Demand, files: Collection[str], data: bytes | None) -> Coverage:
    """Judge the ledger in `data`, if any, by items and dimensions that its author cannot shrink."""
    # The names are spelled as a ledger can spell them.
    items = {normalized(printable(item)) for item in (*demand.items, *files)}
    dimensions = {normalized(printable(dimension)) for dimension in demand.dimensions}
    if len(items) > MOST_ITEMS or len(items) * len(dimensions) > MOST_PAIRS:
        return Coverage(Extent.PARTIAL, Issue.UNIVERSE_TOO_LARGE)
    if data is None:
        return replace(_count(demand, items, dimensions, {}), issue=Issue.LEDGER_MISSING)
    try:
        ledger = parse(data)
    except Invalid as invalid:
        flaws = invalid.flaws[:KEPT_FLAWS]
        return Coverage(Extent.PARTIAL, Issue.LEDGER_INVALID, flaws=flaws, demand=demand)

    independent = bool(items and dimensions)
    items, dimensions = items.union(ledger.items), dimensions.union(ledger.dimensions)
    found = _count(demand, items, dimensions, ledger.checks)
    if found.gaps:
        return replace(found, issue=Issue.COVERAGE_GAPS)
    claimed = any(claim.kind is ClaimKind.FULL for claim in ledger.claims)
    if not claimed or ledger.status is Status.PARTIAL:
        return replace(found, issue=Issue.NO_FULL_CLAIM)
    return replace(found, extent=Extent.FULL if independent else Extent.BOUNDED)


def _count(
    demand: Demand, items: set[str], dimensions: set[str], checks: dict[Pair, Check]
) -> Coverage:
    outcomes = {
        pair: checks[pair].outcome.value if pair in checks else MISSING
        for pair in product(sorted(items), sorted(dimensions))
    }
    counts = Counter(outcomes.values())
    gaps = [(*pair, outcome) for pair, outcome in outcomes.items() if outcome != Outcome.PASS]
    gaps.sort(key=lambda gap: gap[2] == MISSING)  # what was found wanting comes first
    return Coverage(
        Extent.PARTIAL,
        items=len(items),
        dimensions=len(dimensions),
        missing=counts[MISSING],
        failing=counts[Outcome.FAIL],
        blocked=counts[Outcome.BLOCKED],
        gaps=tuple(Gap(*gap) for gap in gaps[:KEPT_GAPS]),
        demand=demand,
    )
