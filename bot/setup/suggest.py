"""`contract suggest`: tries a project's tests as the daemon would, and writes its rule."""

import json
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...adapters.agents.installed import find_codex
from ...adapters.verifiers.verifier import Verifier
from ...supervisor.model.enums import Action, Verdict
from ...supervisor.model.evidence import Verification
from ...templates.untrusted import redact, safe
from ..config.files import config_path, read_text
from ..config.load import Config, load_config
from . import one_off, rules, saving
from .one_off import CannotCheck
from .output import say, show
from .questions import confirm
from .rules import Change


def contract_for(
    commands: Sequence[str], timeout: str | None = None, sandbox: bool = True
) -> dict[str, Any]:
    """The sandbox is Codex's, so without Codex only a contract that does without it can work."""
    contract: dict[str, Any] = {"verify": list(commands)}
    if not (sandbox and find_codex()):
        contract["sandbox"] = False
    return contract | ({} if timeout is None else {"timeout": one_off.with_unit(timeout)})


def try_out(folder: Path, contract: dict[str, Any], tell_how: bool) -> Verification:
    """Verify the files as they are against themselves, so that every failure is an old one."""
    checks = replace(one_off.checks_of(contract), needs_change=False)

    async def run(verifier: Verifier) -> Verification:
        return await verifier.verify(str(folder), checks, await verifier.baseline(str(folder)))

    if tell_how:
        _tell("trying", checks=checks, folder=folder)
    found = one_off.with_verifier(run)
    if tell_how:
        _tell("tried", verification=found, works=works(found), checks=checks)
    return found


def works(found: Verification) -> bool:
    """Failing tests are what an agent is there to mend. A command that cannot run is no check."""
    return found.verdict is not Verdict.UNVERIFIED


def suggest(
    config: str | None,
    *,
    folder: str | None,
    verify: tuple[str, ...],
    timeout: str | None,
    no_sandbox: bool,
    yes: bool,
    replace: bool,
    as_json: bool,
) -> int:
    path, result = config_path(config), dict[str, Any](ok=True, written=False)
    if path.exists():
        load_config(config)  # a wrong config should show before a long run
    try:
        place, commands = one_off.project(folder, verify)
        contract = contract_for(commands, timeout, not no_sandbox)
        if not (as_json or no_sandbox or find_codex()):
            _tell("no_codex")
        found = try_out(place, contract, tell_how=not as_json)
        result |= {"folder": str(place), "commands": [*map(redact, commands)]}
        result["trial"] = one_off.as_json(found)
        if not works(found):
            raise CannotCheck("cannot_run", sandboxed="sandbox" not in contract)
        if not path.exists():
            rule = rules.new_rule(place, contract)
            result |= {"rule": redact(rule), "change": Change.ADDED, "config": None}
            if not as_json:
                _tell("no_config", rule=rule, path=path)
        else:
            _offer(load_config(config), place, contract, result, yes, replace, as_json)
    except CannotCheck as error:
        if as_json:
            failure = {"ok": False, "error": {"code": error.cause, "message": str(error)}}
            show(json.dumps(result | failure))
        show(str(error), is_error=True)
        return error.exit_code
    if as_json:
        show(json.dumps(result))
    return 0


def _offer(
    config: Config,
    folder: Path,
    contract: dict[str, Any],
    result: dict[str, Any],
    yes: bool,
    may_replace: bool,
    as_json: bool,
) -> None:
    """Show the rule, and write it if that is wanted. `result` gets what happened."""

    def tell(name: str, /, **facts: object) -> None:
        if not as_json:
            _tell(name, path=config.path, **facts)

    edit = rules.with_contract(config, folder, contract)
    result |= {"rule": redact(edit.rule), "change": edit.change, "config": str(config.path)}
    if edit.change is Change.NONE:
        return tell("already")
    old = config.policy.rule_for(str(folder))
    new = edit.result and edit.result.policy.rule_for(str(folder))
    tell(
        "rule",
        edit=edit,
        old=old and old.contract,
        is_first=not config.policy.rules,
        cannot_continue=new and not new.allow.get(Action.CONTINUE),
    )
    if not (edit.result and new and new.contract):
        raise CannotCheck("cannot_edit", path=config.path, before=edit.before)
    replaces = edit.change is Change.REPLACED
    if yes and replaces and not may_replace:
        raise CannotCheck("has_a_contract")
    if not yes and (as_json or not sys.stdin.isatty()):
        return tell("not_asked", replaces=replaces)
    try:
        if not (yes or confirm("write_rule", not replaces, path=config.path, replaces=replaces)):
            return tell("left_alone")
        if read_text(config.path) != config.text:
            raise CannotCheck("config_changed", path=config.path)
        backup = saving.save_config(config.path, saving.in_form_of(config.path, edit.result.text))
    except EOFError:
        return tell("left_alone")
    except OSError as error:
        raise CannotCheck("cannot_write", path=config.path, error=error.strerror) from None
    result["written"] = True
    return tell("written", backup=backup)


def _tell(name: str, /, **facts: object) -> None:
    show(safe(say(f"contracts.{name}", **facts)))
