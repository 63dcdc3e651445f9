"""A node's times, as the gateway's clock would have given them."""

import re
from dataclasses import fields, is_dataclass, replace
from typing import Any

from pydantic import BaseModel

_A_TIME = re.compile(r"(.*_)?(at|since|until)|timed_from")


def shifted(value: Any, seconds: float, name: str = "") -> Any:
    """Times are known by their fields' names. Zero stands for never, and stays."""
    if isinstance(value, float):
        return value + seconds if value and _A_TIME.fullmatch(name) else value
    if isinstance(value, list | tuple):
        return type(value)(shifted(item, seconds) for item in value)
    if isinstance(value, dict):
        return {key: shifted(item, seconds, key) for key, item in value.items()}
    if isinstance(value, BaseModel):
        return value.model_copy(update=shifted(dict(value), seconds))
    if is_dataclass(value) and not isinstance(value, type):
        parts = {field.name: getattr(value, field.name) for field in fields(value)}
        return replace(value, **shifted(parts, seconds))
    return value
