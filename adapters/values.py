"""Durations, times of day and folder patterns, as people write them."""

import glob
import os
import re
import unicodedata
from collections.abc import Iterator
from datetime import time
from pathlib import Path

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_UNIT = r"ms|s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?|w(?:eeks?)?"
# "1,5h" is an hour and a half, but "1,500s" might be either of two things.
_PART = re.compile(
    rf"(\d{{1,9}}(?:\.\d+|,\d\d?)?|^\.\d+) ?({_UNIT})(?:\.?(?:,? and |, | )(?=\d)|\.$|(?=\d)|$)"
)
_TIME = re.compile(r"(\d{1,2})(?:[:.h](\d\d)(?::00)?)? ?(?:([ap])\.? ?m\.?)?")
_NAMED_TIMES = {"noon": time(12), "midnight": time(0)}
_BETWEEN = re.compile(r"[-‐‒–—−~〜]|\b(?:to|until|till)\b")
LONGEST = 366 * 86400


def _plain(value: object) -> str:
    """The text in lower case, with ordinary digits and single ordinary spaces."""
    return " ".join(unicodedata.normalize("NFKC", str(value)).lower().split())


def _shown(value: object) -> str:
    return repr(value) if isinstance(value, str) else str(value)


def seconds(value: object) -> float:
    text = _plain(value)
    if text in ("0", "0.0"):
        return 0
    if not text or _PART.sub("", text):
        raise ValueError(
            f'{_shown(value)} is not a duration with a unit, such as "30s", "10m" or "1h30m"'
        )
    total = sum(
        float(number.replace(",", ".")) * _UNITS.get(unit, _UNITS[unit[0]])
        for number, unit in _PART.findall(text)
    )
    if total > LONGEST:
        raise ValueError(f"{_shown(value)} is over the limit of {LONGEST // 86400} days")
    return total


def time_of_day(value: object) -> time:
    if isinstance(value, time):
        return value
    if (text := _plain(value)) in _NAMED_TIMES:
        return _NAMED_TIMES[text]
    match = _TIME.fullmatch(text)
    if match and (match[2] or match[3]):
        hour, minute = int(match[1]), int(match[2] or 0)
        if match[3]:
            hour = hour % 12 + 12 * (match[3] == "p") if 1 <= hour <= 12 else 99
        if minute < 60 and (hour < 24 or (hour, minute) == (24, 0)):
            return time(hour % 24, minute)
    raise ValueError(f'{_shown(value)} is not a time of day, such as "08:00" or "8am"')


def _half_of_day_unclear(first: object, last: object) -> bool:
    """As in "10:30-11:30pm", which would last over 12 hours as written; "9:00-5pm" is clear."""
    start, end = _TIME.fullmatch(_plain(first)), _TIME.fullmatch(_plain(last))
    if not (start and end and end[3] and not start[3] and re.fullmatch(r"[1-9]|1[012]", start[1])):
        return False
    begins, ends = (60 * each.hour + each.minute for each in map(time_of_day, (first, last)))
    return (ends - begins) % (24 * 60) > 12 * 60


def daily_window(value: object) -> tuple[time, time] | None:
    given = value if isinstance(value, list) else [value]
    if given in ([], [""], [False]):
        return None
    edges = _BETWEEN.split(_plain(given[0])) if len(given) == 1 else given
    if len(edges) != 2 or time_of_day(edges[0]) == time_of_day(edges[1]):
        raise ValueError(
            f'{_shown(value)} is not a span of two different times, such as "23:00-07:00"'
        )
    if _half_of_day_unclear(*edges):
        raise ValueError(
            f'{_shown(value)} could start before noon or after; add "am" or "pm" to both'
        )
    return time_of_day(edges[0]), time_of_day(edges[1])


def written_folder(cwd: str, relative_to: Path) -> str:
    return str(relative_to / os.path.expanduser(os.path.expandvars(cwd)))


def folder_exists(cwd: str, relative_to: Path) -> bool:
    return any(folders_named(cwd, relative_to))


def folders_named(cwd: str, relative_to: Path) -> Iterator[str]:
    # Only `*` and `?` are wildcards in a rule. A search below `**` could take minutes.
    pattern = written_folder(cwd, relative_to).partition("/**")[0].replace("[", "[[]") or "/"
    return filter(os.path.isdir, glob.iglob(pattern, include_hidden=True))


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
