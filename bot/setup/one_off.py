"""What `check` and `contract suggest` share: a verifier with no daemon, and its result as JSON."""

import asyncio
import os
import signal
import tempfile
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from ...adapters.agents.installed import find_codex
from ...adapters.settings import wrong_value
from ...adapters.verifiers.git import repository_root
from ...adapters.verifiers.verifier import Verifier
from ...supervisor.model.evidence import Checks, Names, Verification
from ...templates.untrusted import redact, safe
from ...templates.words import say
from ..config.contracts import ContractTable
from . import detection

T = TypeVar("T")
USAGE = "usage"


class CannotCheck(Exception):
    """`cause` names the block of `contracts.j2` that gives the cause and the fix."""

    def __init__(self, cause: str, /, **facts: object) -> None:
        super().__init__(safe(say(f"contracts.{cause}", **facts)))
        self.cause, self.exit_code = cause, 2 if cause == USAGE else 1


def project(given: str | None, verify: Sequence[str]) -> tuple[Path, list[str]]:
    """Return the folder to check, and its commands. With neither given, look upwards too."""
    if not os.path.isdir(named := "." if given is None else os.path.expanduser(given)):
        raise CannotCheck(USAGE, problem=say("contracts.no_folder", folder=named))
    folder = Path(os.path.realpath(named))
    if not repository_root(folder):
        raise CannotCheck("no_git", folder=folder)
    if given is None and not verify:
        folder = detection.project_at(folder) or folder
    if not (commands := list(verify) or detection.test_commands(folder)):
        raise CannotCheck("no_command", folder=folder)
    return folder, commands


def with_unit(timeout: str | None) -> str | None:
    """On a command line, a bare number is seconds."""
    return f"{timeout}s" if timeout and timeout.replace(".", "", 1).isdigit() else timeout


def checks_of(contract: dict[str, Any]) -> Checks:
    """The flags have the names of a contract's keys, and the same rules."""
    try:
        return ContractTable.model_validate(contract).contract(None).checks
    except ValidationError as error:
        raise CannotCheck(USAGE, problem=f"--{wrong_value(error.errors()[0])}") from None


def with_verifier(work: Callable[[Verifier], Awaitable[T]], env: Mapping[str, str] = {}) -> T:
    """The work folder is removed after the event loop has ended, and so after all its threads."""

    async def run(folder: Path) -> T:
        return await work(Verifier(folder, find_codex(), env=env))

    # CI cancels a job with SIGTERM, which would otherwise leave the folder behind.
    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with tempfile.TemporaryDirectory(prefix="threadwarden-") as folder:
            return asyncio.run(run(Path(folder)))
    except OSError as error:
        raise CannotCheck("no_room", error=error) from None
    finally:
        signal.signal(signal.SIGTERM, earlier)


def as_json(found: Verification) -> dict[str, Any]:
    def named(names: Names) -> dict[str, Any]:
        return {"count": names.count, "names": [redact(name) for name in names.first]}

    return {
        "verdict": found.verdict,
        "proof": found.proof,
        "tree": found.tree,
        "diff": vars(found.diff),
        "findings": [
            {"issue": each.issue, "subject": redact(each.subject), "detail": redact(each.detail)}
            for each in found.findings
        ],
        "runs": [
            {
                "command": redact(run.command),
                "exitCode": run.exit_code,
                "seconds": round(run.seconds, 2),
                "tests": run.tests and vars(run.tests),
                "output": redact(run.output),
            }
            for run in found.runs
        ],
        "provedTests": named(found.proved_tests),
        "provedChecks": named(found.proved_checks),
        "newFailures": named(found.new_failures),
        "oldFailures": named(found.old_failures),
        "flaky": named(found.flaky),
        "removed": named(found.removed),
        "skipped": named(found.skipped),
        "edited": named(found.edited),
    }
