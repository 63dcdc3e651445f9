"""Durations, times of day and folder patterns, as people write them."""

import os
import re
from datetime import time
from pathlib import Path

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_PART = re.compile(
    r"\s*(\d{1,9}(?:\.\d+)?)\s*(ms|s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?|w(?:eeks?)?)"
)
_TIME = re.compile(r"(\d{1,2})(?:[:.](\d\d)(?::00)?)?\s*(?:([ap])\.?m\.?)?")
LONGEST = 366 * 86400


def seconds(value: object) -> float:
    text = str(value).strip().lower()
    if text == "0":
        return 0
    if not text or _PART.sub("", text):
        raise ValueError(
            f'{value!r} is not a duration with a unit, such as "30s", "10m" or "1h30m"'
        )
    parts = _PART.findall(text)
    total = sum(float(number) * _UNITS.get(unit, _UNITS[unit[0]]) for number, unit in parts)
    if total > LONGEST:
        raise ValueError(f"{value!r} is over the limit of 366 days")
    return total


def time_of_day(value: object) -> time:
    if isinstance(value, time):
        return value
    match = _TIME.fullmatch(str(value).strip().lower())
    if match and (match[2] or match[3]):
        hour, minute = int(match[1]), int(match[2] or 0)
        if match[3]:
            hour = hour % 12 + 12 * (match[3] == "p") if 1 <= hour <= 12 else 99
        if minute < 60 and (hour < 24 or (hour, minute) == (24, 0)):
            return time(hour % 24, minute)
    raise ValueError(f'{value!r} is not a time of day, such as "08:00"')


def daily_window(value: object) -> tuple[time, time] | None:
    if value == "":
        return None
    edges = value if isinstance(value, list) else re.split(r"[-–—]|\bto\b", str(value))
    if len(edges) != 2 or time_of_day(edges[0]) == time_of_day(edges[1]):
        raise ValueError(f'{value!r} is not a span of two different times, such as "23:00-07:00"')
    return time_of_day(edges[0]), time_of_day(edges[1])


def written_folder(cwd: str, relative_to: Path) -> str:
    return str(relative_to / os.path.expanduser(os.path.expandvars(cwd)))


def folder_pattern(cwd: str, relative_to: Path) -> re.Pattern[str]:
    """Matches the folder and all below it. `*` and `?` stay within one name; `**` spans any."""
    written = written_folder(cwd, relative_to)
    wildcard = re.search(r"/[^/]*[*?]", written)
    split = wildcard.start() if wildcard else len(written)
    fixed = os.path.realpath(written[:split] or "/").rstrip("/")
    wildcards = {"/**": "(?:/.*)?", "*": "[^/]*", "?": "[^/]"}
    pieces = re.split(r"(/\*\*|\*|\?)", written[split:])
    rest = "".join(wildcards.get(piece, re.escape(piece)) for piece in pieces)
    return re.compile(f"{re.escape(fixed)}{rest}(?:/.*)?", re.DOTALL)
