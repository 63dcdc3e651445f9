"""The config's reference has a row for every key of the schema, and a valid example."""

import re
import tomllib
from collections.abc import Iterator
from typing import get_args, get_origin

from pydantic import BaseModel

from threadwarden.bot.config.schema import ConfigFile

from harness import ROOT


def table_in(annotation) -> type[BaseModel] | None:
    """The table that a key holds, alone or in a list. A table of named ones counts as a value."""
    if get_origin(annotation) is dict:
        return None
    if get_origin(annotation) is None:
        is_table = isinstance(annotation, type) and issubclass(annotation, BaseModel)
        return annotation if is_table else None
    return next(filter(None, map(table_in, get_args(annotation))), None)


def schema_keys(table: type[BaseModel], prefix: str = "") -> Iterator[str]:
    for name, field in table.model_fields.items():
        inner = table_in(field.annotation)
        if inner:
            yield from schema_keys(inner, f"{prefix}{name}.")
        if not inner or str in get_args(field.annotation):  # `contract` may also be a name
            yield prefix + name


def documented_keys() -> Iterator[str]:
    """A key with a dot is written in full. Any other is in each table that its heading names."""
    page = (ROOT / "docs/reference/config.md").read_text(encoding="utf-8")
    for section in page.split("\n## ")[1:]:
        heading, _, body = section.partition("\n")
        prefixes = [f"{table}." for table in re.findall(r"\[([\w.]+)\]", heading)] or [""]
        first_cells = " ".join(re.findall(r"(?m)^\| (.+?) \|", body))
        for key in re.findall(r"`(.+?)`", first_cells):
            yield from [key] if "." in key else (prefix + key for prefix in prefixes)


def test_every_key_is_documented_once_and_no_other():
    assert sorted(documented_keys()) == sorted(schema_keys(ConfigFile))


def test_the_opening_example_is_a_valid_config():
    page = (ROOT / "docs/reference/config.md").read_text(encoding="utf-8")

    ConfigFile.model_validate(tomllib.loads(page.split("```")[1].removeprefix("toml")))
