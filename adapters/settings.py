"""The base class and value types of the config's tables: forgiving spelling, and strict keys."""

import difflib
import re
from collections.abc import Callable, Collection
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic_core import ErrorDetails

from ..templates.untrusted import label
from . import values

_NAMES_NO_VALUE = ("enum", "literal_error", "int_parsing", "float_parsing", "bool_parsing")


def unknown(what: str, given: str, known: Collection[str]) -> ValueError:
    guess = difflib.get_close_matches(given, known, n=1)
    hint = f"did you mean `{guess[0]}`?" if guess else f"use one of: {', '.join(known)}"
    return ValueError(f"unknown {what} `{given}`; {hint}")


def wrong_value(error: ErrorDetails) -> str:
    key = "".join(f"[{p + 1}]" if isinstance(p, int) else f".{p}" for p in error["loc"]).lstrip(".")
    if error["type"] == "missing":
        return f"{key} is missing; add it"
    message = error["msg"].removeprefix("Value error, ").replace("Input should", "should")
    if error["type"] in _NAMES_NO_VALUE:
        wanted = message.partition(", unable to")[0].replace("a valid boolean", "true or false")
        message = f'{wanted}, not "{label(error["input"])}"'
    return f"{key}: {message}" if key else message


def spelled(word: str, joiner: str = "_") -> str:
    """A key or keyword in lower case, however its parts were joined."""
    return re.sub(r"[-_\s]", joiner, word.strip().lower())


def respelled(table: dict[str, Any], joiner: str) -> dict[str, Any]:
    return _once_each(table, lambda key: spelled(key, joiner))


def _once_each(table: dict[str, Any], spell: Callable[[str], str]) -> dict[str, Any]:
    result = {}
    for key, value in table.items():
        if spell(key) in result:
            raise ValueError(f"`{key}` is given twice, in different spellings; keep one")
        result[spell(key)] = value
    return result


def _names(value: object) -> object:
    return _once_each(value, lambda key: key.strip().lower()) if isinstance(value, dict) else value


def keyword(joiner: str = "_") -> BeforeValidator:
    return BeforeValidator(lambda word: spelled(word, joiner) if isinstance(word, str) else word)


def _no_switch(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("needs a number, not true or false")
    return value


def _at_least_a_second(seconds: float) -> float:
    if seconds < 1:
        raise ValueError('needs at least "1s"')
    return seconds


def _web_address(url: str) -> str:
    if urlsplit(url).scheme not in ("http", "https") or not urlsplit(url).hostname:
        raise ValueError("needs an address that starts with https://")
    return url.rstrip("/")


Duration = Annotated[float, BeforeValidator(values.seconds)]
Period = Annotated[Duration, AfterValidator(_at_least_a_second)]
NoSwitch = BeforeValidator(_no_switch)
Number = Annotated[int, NoSwitch]
Count = Annotated[Number, Field(ge=0)]
WebAddress = Annotated[str, AfterValidator(_web_address)]
Word = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
Listed = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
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
