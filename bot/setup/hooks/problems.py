"""Why a settings file cannot be used, for a person and for `--json`."""

from dataclasses import dataclass
from pathlib import Path

from ....templates.words import say
from .document import Flaw
from .files import Refused

UNUSABLE = (Flaw, Refused, OSError)


@dataclass(frozen=True)
class FileProblem:
    message: str
    line: int | None = None
    column: int | None = None


def explain(path: Path, error: Flaw | Refused | OSError) -> FileProblem:
    if isinstance(error, Flaw):
        fix = say(f"hooks.{error.name}", **error.facts)
        return FileProblem(
            say("hooks.flaw", path=path, at=error, fix=fix), error.line, error.column
        )
    if isinstance(error, Refused):
        return FileProblem(say(f"hooks.{error}", path=path))
    return FileProblem(say("hooks.os_error", path=path, reason=error.strerror))
