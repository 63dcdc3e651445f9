"""Reads JSON values of an expected shape, and notes each that has another."""

import difflib
import math
import re
import unicodedata
from bisect import bisect
from collections.abc import Collection
from enum import StrEnum
from typing import TypeVar

from ..model.evidence import Flaw
from .ledger import LONGEST_NAME, MOST_DIMENSIONS

MOST_FLAWS = 256
_GUESSES = 10
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f\ud800-\udfff]")
_ABSENT = object()  # already noted as missing

Word = TypeVar("Word", bound=StrEnum)


class Members(tuple[tuple[str, object], ...]):
    """A JSON object as it was written, so that a repeated key can be seen."""


def tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("?", text[:LONGEST_NAME])


class Fields:
    """A method that finds a flaw returns nothing usable, and reading goes on to find the rest."""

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
        """Each with its place."""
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
        if not (text := tidy(value)):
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
