"""`check`: the daemon's verdict on any checkout. It needs no config, state or daemon."""

import json
import os
from pathlib import Path

from ...adapters.verifiers.git import GitError, merge_base, read_repository, repository_root
from ...adapters.verifiers.verifier import Verifier
from ...supervisor.model.enums import Verdict
from ...supervisor.model.evidence import Baseline, Checks, Verification
from ...templates.untrusted import redact, safe
from ..setup import one_off
from ..setup.one_off import CannotCheck
from ..setup.output import say, show


def check(
    *,
    folder: str | None,
    since: str,
    verify: tuple[str, ...],
    passes: tuple[str, ...],
    proof: str | None,
    timeout: str | None,
    sandbox: bool,
    as_json: bool,
) -> int:
    try:
        place, commands = one_off.project(folder, verify)
        keys = {"passes": list(passes), "proof": proof, "timeout": one_off.with_unit(timeout)}
        keys = {key: value for key, value in keys.items() if value is not None}
        checks = one_off.checks_of({"verify": commands, "sandbox": sandbox, **keys})
        if not verify:
            show(safe(say("contracts.found", folder=place, commands=commands)), is_error=as_json)
        baseline, found = one_off.with_verifier(
            lambda it: _verify(it, place, checks, since), os.environ
        )
    except CannotCheck as error:
        if as_json:
            nothing = one_off.as_json(Verification(Verdict.UNVERIFIED, None))
            show(json.dumps(nothing | {"error": {"code": error.cause, "message": str(error)}}))
        show(str(error), is_error=True)
        return error.exit_code
    if as_json:
        asked = {"folder": str(place), "since": baseline.head, "commands": [*map(redact, commands)]}
        show(json.dumps(one_off.as_json(found) | asked))
    else:
        show(safe(say("contracts.verdict", verification=found, since=since, head=baseline.head)))
    return int(found.verdict is not Verdict.VERIFIED)


async def _verify(
    verifier: Verifier, folder: Path, checks: Checks, since: str
) -> tuple[Baseline, Verification]:
    if baseline := await verifier.baseline_at(str(folder), since):
        return baseline, await verifier.verify(str(folder), checks, baseline)
    try:
        repository = read_repository(root := repository_root(str(folder)) or folder)
    except GitError as error:
        raise CannotCheck("unreadable_git", folder=folder, error=error) from None
    if repository.head is None:
        raise CannotCheck("no_commit", folder=folder)
    if merge_base(root, since):
        raise CannotCheck("not_fetched", since=since)
    is_shallow = (repository.common_dir / "shallow").exists()
    raise CannotCheck("shallow_clone" if is_shallow else "unknown_ref", since=since)
