"""What all of the config's tables share: forgiving spelling, and strict keys."""

import difflib
import re
from collections.abc import Callable, Collection
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from . import values


def unknown(what: str, given: str, known: Collection[str]) -> ValueError:
    guess = difflib.get_close_matches(given, known, n=1)
    hint = f"did you mean `{guess[0]}`?" if guess else f"use one of: {', '.join(known)}"
    return ValueError(f"unknown {what} `{given}`; {hint}")


def respelled(table: dict[str, Any], joiner: str) -> dict[str, Any]:
    return _once_each(table, lambda key: re.sub(r"[-_ ]", joiner, key.strip().lower()))


def _once_each(table: dict[str, Any], spell: Callable[[str], str]) -> dict[str, Any]:
    spelled = {}
    for key, value in table.items():
        if spell(key) in spelled:
            raise ValueError(f"`{key}` is given twice, in different spellings; keep one")
        spelled[spell(key)] = value
    return spelled


def _names(value: object) -> object:
    return _once_each(value, lambda key: key.strip().lower()) if isinstance(value, dict) else value


def keyword(joiner: str = "_") -> BeforeValidator:
    """One of a closed list, whose parts may be joined in any way."""
    return BeforeValidator(
        lambda given: (
            re.sub(r"[-_\s]", joiner, given.strip().lower()) if isinstance(given, str) else given
        )
    )


def can_match(glob: str) -> str:
    """One that never matches would leave its files unguarded, without a word."""
    if re.search(r"\\|^!|\{.*,.*\}|, ", glob):
        raise ValueError(f'"{glob}" would match nothing; list globs singly, with "/" and no "!"')
    return glob


def _listed(value: object) -> object:
    return value if isinstance(value, list) else [value]


def _word(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _no_switch(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("needs a number, not true or false")
    return value


def _at_least_a_second(seconds: float) -> float:
    if seconds < 1:
        raise ValueError('needs at least "1s"')
    return seconds


Duration = Annotated[float, BeforeValidator(values.seconds)]
Period = Annotated[Duration, AfterValidator(_at_least_a_second)]
NoSwitch = BeforeValidator(_no_switch)
Number = Annotated[int, NoSwitch]
Count = Annotated[Number, Field(ge=0)]
Word = BeforeValidator(_word)
Listed = BeforeValidator(_listed)
ByName = BeforeValidator(_names)


class Table(BaseModel):
    model_config = ConfigDict(frozen=True, str_strip_whitespace=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            raise ValueError("needs to be a section with keys, not a single value")
        table = respelled(table, "_")
        for key in table:
            if key in cls.model_fields:
                continue
            if key.endswith(("token", "api_key")):
                raise ValueError(f"`{key}` is a secret; move it to the .env beside the config")
            raise unknown("key", key, cls.model_fields)
        return table
