"""The result of one of `doctor`'s checks."""

from dataclasses import dataclass
from typing import Literal

from ...templates.words import say

Level = Literal["ok", "warn", "fail"]


@dataclass(frozen=True)
class Finding:
    level: Level
    subject: str
    text: str


def found(level: Level, subject: str, name: str, /, **facts: object) -> Finding:
    return Finding(level, subject, say(f"doctor.{name}", **facts))
