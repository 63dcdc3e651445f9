"""Every number in docs/reference/limits.md is the one that the code uses.

A `limits.txt` beside each area's tests says where the numbers of a row are set, in their order.
"""

import re
from importlib import import_module

from pydantic import BaseModel

from harness import ROOT

UNITS = {"kB": 10**3, "MB": 10**6, "KiB": 2**10, "MiB": 2**20, "min": 60, "h": 3600, "days": 86400}
NUMBER = re.compile(rf"(\d+(?:,\d{{3}})*(?:\.\d+)?)(?: ({'|'.join(UNITS)})\b)?")


def documented():
    lines = (ROOT / "docs/reference/limits.md").read_text(encoding="utf-8").splitlines()
    rows = [line.split("|")[1:3] for line in lines if line.startswith("|")][2:]
    return {
        what.strip(): [
            float(number.replace(",", "")) * UNITS.get(unit, 1)
            for number, unit in NUMBER.findall(limit)
        ]
        for what, limit in rows
        if limit.strip()
    }


def value(module, name):
    """Of a constant; or for a config key its upper bound, else its default."""
    name, _, part = name.partition(".")
    found = getattr(import_module(f"threadwarden.{module}"), name)
    if not (isinstance(found, type) and issubclass(found, BaseModel)):
        return getattr(found, part) if part else found
    schema = found.model_json_schema()["properties"][part]
    schema |= schema.get("anyOf", [{}])[0]
    return next(schema[key] for key in ("maxLength", "maximum", "le", "default") if key in schema)


def in_the_code():
    files = (ROOT / "tests").rglob("limits.txt")
    lines = [line for file in files for line in file.read_text(encoding="utf-8").splitlines()]
    return {
        what: [
            value(module, name)
            for module, *names in map(str.split, places.split(";"))
            for name in names
        ]
        for what, places in (line.split(" = ") for line in lines)
    }


def test_the_table_of_limits_agrees_with_the_code():
    assert documented() == in_the_code()
