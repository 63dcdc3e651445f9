"""From a file's bytes to a ledger, or to all that is wrong with them."""

import json
from collections.abc import Collection

from ..model.evidence import Flaw
from .fields import Fields, Members
from .ledger import (
    MOST_BYTES,
    MOST_CLAIMS,
    MOST_DIMENSIONS,
    MOST_ITEMS,
    MOST_PAIRS,
    MOST_REFERENCES,
    SCHEMA,
    Check,
    Claim,
    ClaimKind,
    Ledger,
    Outcome,
    Pair,
    Status,
)


class Invalid(Exception):
    def __init__(self, *flaws: Flaw, count: int = 1) -> None:
        self.flaws, self.count = flaws, count  # `count` includes those too many to keep


def parse(data: bytes) -> Ledger:
    read = Fields()
    top = read.table(
        _json(data), "$", "schema", "subject", "cutoff", "universe", "checks", "claims"
    )
    if (schema := read.text(top["schema"], "$.schema")) and schema.lower() != SCHEMA:
        read.flaw("$.schema", "unknown_word", schema, SCHEMA)
    subject, cutoff = read.text(top["subject"], "$.subject"), read.text(top["cutoff"], "$.cutoff")

    at = "$.universe"
    universe = read.table(top["universe"], at, "status", "items", "dimensions", "evidence_refs")
    status = read.word(universe["status"], f"{at}.status", Status)
    items = read.names(universe["items"], f"{at}.items", MOST_ITEMS)
    dimensions = read.names(universe["dimensions"], f"{at}.dimensions", MOST_DIMENSIONS)
    references = read.texts(universe["evidence_refs"], f"{at}.evidence_refs", MOST_REFERENCES)
    if (pairs := len(items) * len(dimensions)) > MOST_PAIRS:
        read.flaw(at, "too_many_pairs", f"{pairs:,}", f"{MOST_PAIRS:,}")
    if any(flaw.kind.startswith("too_many") for flaw in read.flaws):
        raise Invalid(*read.flaws, count=read.count)

    checks = _checks(read, top["checks"], set(items), set(dimensions))
    claims = _claims(read, top["claims"], set(items), set(dimensions))
    if read.count or status is None:
        raise Invalid(*read.flaws, count=read.count)
    return Ledger(subject, cutoff, status, items, dimensions, references, checks, claims)


def _json(data: bytes) -> object:
    if len(data) > MOST_BYTES:
        raise Invalid(Flaw("", "too_large", wanted=f"{MOST_BYTES:,}"))
    try:
        text = data.decode(json.detect_encoding(data))
        if not text.strip():
            raise Invalid(Flaw("", "empty_file"))
        # No field takes a number, so each, like NaN, is refused at its place.
        return json.loads(text, object_pairs_hook=Members, parse_int=float)
    except UnicodeDecodeError as error:
        raise Invalid(Flaw("", "not_unicode", str(error.start))) from None
    except json.JSONDecodeError as error:
        raise Invalid(Flaw("", "not_json", error.msg, f"{error.lineno}:{error.colno}")) from None
    except RecursionError:
        raise Invalid(Flaw("", "too_deep")) from None


def _checks(
    read: Fields, value: object, items: Collection[str], dimensions: Collection[str]
) -> dict[Pair, Check]:
    checks: dict[Pair, Check] = {}
    first: dict[Pair, str] = {}
    for at, row in read.rows(value, "$.checks", MOST_PAIRS):
        check = read.table(row, at, "item", "dimension", "outcome", "evidence_refs")
        pair = (
            read.name(check["item"], f"{at}.item", items),
            read.name(check["dimension"], f"{at}.dimension", dimensions),
        )
        outcome = read.word(check["outcome"], f"{at}.outcome", Outcome)
        references = read.texts(check["evidence_refs"], f"{at}.evidence_refs", MOST_REFERENCES)
        if all(pair) and first.setdefault(pair, at) != at:
            read.flaw(at, "duplicate", " × ".join(pair), first[pair])
        if outcome:
            checks[pair] = Check(outcome, references)
    return checks


def _claims(read: Fields, value: object, items: set[str], dimensions: set[str]) -> list[Claim]:
    claims: list[Claim] = []
    first: dict[str, str] = {}
    for at, row in read.rows(value, "$.claims", MOST_CLAIMS):
        claim = read.table(row, at, "id", "kind", "items", "dimensions")
        name = read.name(claim["id"], f"{at}.id")
        if name and first.setdefault(name, at) != at:
            read.flaw(f"{at}.id", "duplicate", name, first[name])
        kind = read.word(claim["kind"], f"{at}.kind", ClaimKind)
        sides = []
        for side, most, known in (
            ("items", MOST_ITEMS, items),
            ("dimensions", MOST_DIMENSIONS, dimensions),
        ):
            named = read.names(claim[side], f"{at}.{side}", most, known)
            if kind is ClaimKind.FULL and named and (lacking := known.difference(named)):
                read.flaw(f"{at}.{side}", "not_the_universe", min(lacking), len(lacking) - 1)
            sides.append(named)
        if kind:
            claims.append(Claim(name, kind, *sides))
    return sorted(claims, key=lambda claim: claim.id)
