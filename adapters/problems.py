"""Something wrong outside that a person may have to mend."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Problem:
    name: str  # names the cause and the fix in `templates/problems.j2`
    detail: str = ""
    fatal: bool = False  # found at start, it stops `run`
