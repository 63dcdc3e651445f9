"""Parses a ledger's bytes, or lists all that is wrong with them.

The checks are written by hand because pydantic is slow to import and cannot report a repeated key.
"""

import difflib
import json
import math
import re
import unicodedata
from bisect import bisect
from collections.abc import Collection
from enum import StrEnum
from typing import TypeVar

from ..model.evidence import Flaw
from .ledger import (
    LONGEST_NAME,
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

MOST_FLAWS = 256
_GUESSES = 10  # flaws after these get no suggested spelling
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f\ud800-\udfff]")
_ABSENT = object()  # stands for a field that is already reported as missing

Word = TypeVar("Word", bound=StrEnum)


class Invalid(Exception):
    def __init__(self, *flaws: Flaw, count: int = 1) -> None:
        self.flaws, self.count = flaws, count  # `count` includes those too many to keep


class Members(tuple[tuple[str, object], ...]):
    """A JSON object as it was written, so that a repeated key can be seen."""


def normalized(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("?", text[:LONGEST_NAME])


class Fields:
    """Reads JSON values of an expected shape. After a flaw it goes on, to find the rest too."""

    def __init__(self) -> None:
        self.flaws: list[Flaw] = []
        self.count = 0

    def flaw(self, place: str, kind: str, found: object = "", wanted: object = "") -> None:
        self.count += 1
        if self.count <= MOST_FLAWS:
            self.flaws.append(Flaw(place, kind, printable(str(found)), printable(str(wanted))))

    def table(self, value: object, place: str, *keys: str) -> dict[str, object]:
        table = dict.fromkeys(keys, _ABSENT)
        if not isinstance(value, Members):
            self._mistyped(value, place, "object")
            return table
        for written, member in value:
            key = written.strip().lower()
            if key not in table:
                self.flaw(place, "unknown_field", written, ", ".join(keys))
            elif table[key] is not _ABSENT:
                self.flaw(place, "repeated_key", key)
            else:
                table[key] = member
        for key in keys:
            if table[key] is _ABSENT:
                self.flaw(place, "missing_field", key)
        return table

    def rows(self, value: object, place: str, most: int) -> list[tuple[str, object]]:
        """Return each entry of a list with its place."""
        if not isinstance(value, list):
            self._mistyped(value, place, "list")
        elif not value:
            self.flaw(place, "empty_list")
        elif len(value) > most:
            self.flaw(place, "too_many", f"{len(value):,}", f"{most:,}")
        else:
            return [(f"{place}[{index}]", row) for index, row in enumerate(value)]
        return []

    def text(self, value: object, place: str) -> str:
        if not isinstance(value, str):
            self._mistyped(value, place, "string")
            return ""
        if not (text := normalized(value)):
            self.flaw(place, "empty_text")
        return text

    def name(self, value: object, place: str, among: Collection[str] = ()) -> str:
        name = self.text(value, place)
        if name in among or not name:
            return name
        if len(name) > LONGEST_NAME or _UNPRINTABLE.search(name):
            self.flaw(place, "bad_name", name, LONGEST_NAME)
        elif among:
            self.flaw(place, "unknown_name", name, self._guess(name, among))
        else:
            return name
        return ""

    def names(self, value: object, place: str, most: int, among: Collection[str] = ()) -> list[str]:
        rows = self.rows(value, place, most)
        return self._distinct([(at, self.name(row, at, among)) for at, row in rows])

    def texts(self, value: object, place: str, most: int) -> list[str]:
        rows = self.rows(value, place, most)
        return self._distinct([(at, self.text(row, at)) for at, row in rows])

    def word(self, value: object, place: str, words: type[Word]) -> Word | None:
        if text := self.text(value, place):
            try:
                return words(text.lower().replace("-", "_").replace(" ", "_"))
            except ValueError:
                self.flaw(place, "unknown_word", text, ", ".join(words))
        return None

    def _distinct(self, texts: list[tuple[str, str]]) -> list[str]:
        first: dict[str, str] = {}
        for place, text in texts:
            if text and first.setdefault(text, place) != place:
                self.flaw(place, "duplicate", text, first[text])
        return sorted(first)

    def _guess(self, name: str, among: Collection[str]) -> str:
        if self.count >= _GUESSES:
            return ""
        folded = {other.casefold(): other for other in sorted(among)}
        # Comparing with them all could take seconds, and a typo seldom moves a name far.
        ordered = sorted(folded)
        at = bisect(ordered, name.casefold())
        near = ordered[max(0, at - MOST_DIMENSIONS) : at + MOST_DIMENSIONS]
        close = difflib.get_close_matches(name.casefold(), near, n=1) if len(name) < 100 else []
        return folded[close[0]] if close else ""

    def _mistyped(self, value: object, place: str, wanted: str) -> None:
        if value is _ABSENT:
            return
        kinds = {Members: "object", list: "list", str: "string", bool: "boolean", float: "number"}
        finite = not isinstance(value, float) or math.isfinite(value)
        self.flaw(place, "mistyped", kinds.get(type(value), "null") if finite else "nan", wanted)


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
    read: Fields, value: object, items: set[str], dimensions: set[str]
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
