"""A ledger as contract evidence: held against a universe that its author cannot shrink."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from itertools import product

from ..model.evidence import Coverage, Demand, Extent, Gap, Issue
from .fields import printable, tidy
from .ledger import MOST_ITEMS, MOST_PAIRS, Check, ClaimKind, Outcome, Pair, Status
from .parsing import Invalid, parse

KEPT_GAPS = 40
KEPT_FLAWS = 10
MISSING = "missing"


def weigh(demand: Demand, files: Collection[str], data: bytes | None) -> Coverage:
    """`files` are those that the demand's globs match; `data` is the ledger, if there is one."""
    # As a ledger can spell them.
    items = {tidy(printable(item)) for item in (*demand.items, *files)}
    dimensions = {tidy(printable(dimension)) for dimension in demand.dimensions}
    if len(items) > MOST_ITEMS or len(items) * len(dimensions) > MOST_PAIRS:
        return Coverage(Extent.PARTIAL, Issue.UNIVERSE_TOO_LARGE)
    if data is None:
        return replace(_tally(demand, items, dimensions, {}), issue=Issue.LEDGER_MISSING)
    try:
        ledger = parse(data)
    except Invalid as invalid:
        flaws = invalid.flaws[:KEPT_FLAWS]
        return Coverage(Extent.PARTIAL, Issue.LEDGER_INVALID, flaws=flaws, demand=demand)

    independent = bool(items and dimensions)
    items, dimensions = items.union(ledger.items), dimensions.union(ledger.dimensions)
    found = _tally(demand, items, dimensions, ledger.checks)
    if found.gaps:
        return replace(found, issue=Issue.COVERAGE_GAPS)
    claimed = any(claim.kind is ClaimKind.FULL for claim in ledger.claims)
    if not claimed or ledger.status is Status.PARTIAL:
        return replace(found, issue=Issue.NO_FULL_CLAIM)
    return replace(found, extent=Extent.FULL if independent else Extent.BOUNDED)


def _tally(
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
