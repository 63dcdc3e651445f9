"""Coverage ledgers."""

ITEMS, DIMENSIONS = ["cart.py", "tax.py"], ["security", "style"]


def ledger(items=ITEMS, dimensions=DIMENSIONS, outcomes=None, status="complete", claims=None):
    """Every pair passes, but for those in `outcomes`, where None leaves one out."""
    outcomes = {(i, d): "pass" for i in items for d in dimensions} | (outcomes or {})
    sides = {"items": list(items), "dimensions": list(dimensions)}
    return {
        "schema": "capability.evidence_coverage.v1",
        "subject": "shop review",
        "cutoff": "rev 1",
        "universe": {"status": status, **sides, "evidence_refs": ["listing"]},
        "checks": [
            {"item": item, "dimension": dimension, "outcome": outcome, "evidence_refs": ["notes"]}
            for (item, dimension), outcome in outcomes.items()
            if outcome
        ],
        "claims": claims or [claim("full_matrix", items, dimensions)],
    }


def claim(kind, items=ITEMS, dimensions=DIMENSIONS, name="all"):
    return {"id": name, "kind": kind, "items": list(items), "dimensions": list(dimensions)}
