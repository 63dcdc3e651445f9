"""Turns records into JSON and back."""

from typing import NewType, TypeVar

from pydantic import TypeAdapter

Record = TypeVar("Record")


def adapter_for(kind: type[Record]) -> TypeAdapter[Record]:
    """Has no cache of parsed strings, which would slowly fill with the ids of things long gone."""
    wrapped = NewType("wrapped", kind)  # pyright: ignore  # a bare dataclass takes no config
    return TypeAdapter(wrapped, config={"cache_strings": False})
