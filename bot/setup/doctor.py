"""`doctor`: one line for each check. It posts nothing and changes nothing."""

import asyncio
import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from ...adapters.agents import AgentUnavailable
from ...adapters.agents.codex.agent import link_problem
from ...adapters.agents.codex.endpoint import Endpoint
from ...adapters.agents.codex.rpc import connect
from ...adapters.agents.installed import TESTED, version_of
from ...adapters.agents.table import LOCAL
from ...adapters.chats import RATE_LIMITED, Chat
from ...adapters.control_socket import DATABASE, ask_daemon
from ...adapters.problems import Problem
from ...adapters.store.lease import Lease
from ...adapters.store.reading import read_state
from ...adapters.store.state import Store
from ...templates.untrusted import safe
from ...templates.words import say
from ..config.extras import require_extra
from ..config.files import ConfigError
from ..config.load import Config
from ..config.secrets import Secrets
from ..engine import skipped
from ..engine.agents import endpoints as endpoints_of
from ..engine.clock import Clock
from ..engine.engine import Engine
from ..engine.state import explained
from . import project_checks, rule_checks, saving
from .findings import Finding, Level, found
from .hooks.agents import Agent, agents
from .hooks.status import Status, status
from .skill import skill_file
from .tokens import has_keyring, read_by_others, read_from_env_file

CHAT_WAIT = 20


async def doctor(config: Config) -> int:
    tokens = Secrets(config.path)
    of_tokens = list(_tokens(config, tokens))  # first, or a slow keyring would time out checks
    hooked = {
        agent: await status(agent, config.state_dir, config.policy.rules)
        for agent in agents()
        if agent.found
    }
    is_node = bool(config.file.node and not config.file.fleet)  # a node uses no chat
    codex, claude, fleet, *chats = await asyncio.gather(
        _codex(config, tokens, hooked),
        _claude(),
        _fleet(config, tokens),
        *(_chat(name, config, tokens) for name in config.chats if not is_node),
    )
    findings = [
        found("ok" if config.path.exists() else "warn", "config", "config", path=config.path),
        *codex,
        *claude,
        *(_hooks(*pair) for pair in hooked.items()),
        *(finding for chat in chats for finding in chat),
        *([] if chats or is_node else [found("warn", "chats", "no_chat")]),
        *fleet,
        *_peers(config),
        *rule_checks.check(config),
        *await project_checks.check(config),
        *_state(config),
        *_files(config),
        *of_tokens,
        *_daemon(config, is_node),
    ]
    for finding in findings:
        print(safe(say("doctor.line", finding=finding)))
    return int(any(finding.level == "fail" for finding in findings))


async def _codex(config: Config, tokens: Secrets, hooked: dict[Agent, Status]) -> list[Finding]:
    endpoints, findings = {LOCAL: Endpoint()}, []
    for table in config.file.endpoints:  # one at a time, so that a missing token hides no other
        alone = config.file.model_copy(update={"endpoints": [table]})
        try:
            endpoints |= endpoints_of(replace(config, file=alone), tokens)
        except ConfigError as error:
            findings.append(Finding("fail", table.host_id, str(error)))
    local, *others = await asyncio.gather(*(_endpoint(*named) for named in endpoints.items()))
    binary = shutil.which("codex")
    if local.level == "fail" and hooked and not any(agent.is_codex for agent in hooked):
        return [found("ok", "codex", "no_codex"), *others, *findings]
    # Someone who watches only other endpoints, or through hooks, needs no Codex daemon here.
    by_hooks = any(it.ok or not (binary or agent.is_codex) for agent, it in hooked.items())
    if local.level == "fail" and (by_hooks or any(other.level != "fail" for other in others)):
        local = replace(local, level="warn")
    missing = found("fail" if local.level == "fail" else "warn", "codex", "no_binary")
    return [await _program("codex", binary) if binary else missing, local, *others, *findings]


async def _claude() -> list[Finding]:
    return [await _program("claude", path)] if (path := shutil.which("claude")) else []


async def _program(name: str, path: str) -> Finding:
    version, tested = await version_of(path), TESTED[name]
    level = "ok" if version in tested else "warn"
    return found(level, name, "program", name=name, path=path, version=version, tested=tested)


def _without_extra(
    extra: str, subject: str, level: Level = "fail", modules: tuple[str, ...] = ()
) -> list[Finding]:
    try:
        require_extra(extra, modules)
    except ConfigError as error:
        return [Finding(level, subject, str(error))]
    return []


def _peers(config: Config) -> Iterator[Finding]:
    if config.file.a2a:
        yield from _without_extra("a2a", "a2a")
    # MCP has no table of its own, and `run` starts without it.
    locks_for_mcp = "peers" in config.file.model_fields_set and not config.file.a2a
    if locks_for_mcp or os.path.exists(skill_file()):
        yield from _without_extra("mcp", "mcp", "warn")


async def _fleet(config: Config, tokens: Secrets) -> list[Finding]:
    if not (config.file.fleet or config.file.node):
        return []
    if missing := _without_extra("fleet", "fleet" if config.file.fleet else "node"):
        return missing
    from . import fleet_checks

    return await fleet_checks.check(config, tokens)


def _hooks(agent: Agent, it: Status) -> Finding:
    level = "ok" if it.ok else "fail" if it.error else "warn"
    return Finding(level, f"hooks:{agent.name}", say("hooks.state", agent=agent, it=it))


async def _endpoint(name: str, endpoint: Endpoint) -> Finding:
    try:
        async with connect(endpoint) as rpc:
            version = rpc.version
    except AgentUnavailable as error:
        return Finding("fail", name, link_problem(endpoint, error).explanation)
    level = "ok" if version in TESTED["codex"] else "warn"
    return found(level, name, "endpoint", at=endpoint, version=version, tested=TESTED["codex"])


async def _chat(name: str, config: Config, tokens: Secrets) -> list[Finding]:
    table, values = config.chats[name], {}
    findings = _without_extra(table.name, name, modules=table.extra_modules)
    for token in tokens.wanted_by(table):
        try:
            values[token] = tokens.require(token, f"[{table.name}]")
        except ConfigError as error:
            findings.append(Finding("fail", name, str(error)))
    if findings and name != table.name:
        findings = []  # the main chat of its service has the same, and says so
    elif not findings:
        findings = [
            Finding("warn" if problem == RATE_LIMITED else "fail", name, problem.explanation)
            for problem in await _problems(table.open(values))
        ] or [Finding("ok", name, say(table.works, table=table))]
    teams = _operators_paged_in(name, config) if table.takes_commands else []
    if not all(teams):
        findings.append(Finding("warn", name, say("problems.no_operators")))
    if teams and not table.excerpts:
        findings.append(found("warn", name, "no_excerpts", chat=name, is_main=name == table.name))
    return findings


def _operators_paged_in(chat: str, config: Config) -> list[bool]:
    """For each group of threads that page in this chat, whether anyone may command them there."""
    rules, table = config.policy.rules, config.chats[chat]
    tiers = [tier.recipients for rule in rules for tier in (rule, *rule.escalations)]
    named = [bool(each.operators) for tier in tiers for each in tier if each.chat == chat]
    by_default = chat == table.name and (config.file.fleet or not (tiers and all(tiers)))
    return [*named, bool(table.operators)] if by_default else named


async def _problems(chat: Chat) -> list[Problem]:
    try:
        async with asyncio.timeout(CHAT_WAIT):
            problems = await chat.check(thorough=True)
            # Check again, since a group that has just become a supergroup is reported so once.
            return await chat.check(thorough=True) if RATE_LIMITED in problems else problems
    except TimeoutError:
        return [Problem("unreachable", "no reply")]
    finally:
        await chat.close()


def _state(config: Config) -> Iterator[Finding]:
    if not (database := config.state_dir / DATABASE).exists():
        return
    try:
        with explained(config):
            left_out = _skipped(config, database)
    except ConfigError as error:
        yield Finding("fail", "state", str(error))
        return
    if threads := left_out.threads:
        folders = [folder for folder, _ in Counter(threads).most_common()]
        yield found("warn", "skipped", "skipped_threads", threads=len(threads), folders=folders)
    if left_out.folders:
        yield found("warn", "skipped", "skipped_folders", folders=left_out.folders)


def _skipped(config: Config, database: Path) -> skipped.Skipped:
    """Opens a copy, since opening the state may migrate it. That also checks it for damage."""
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, DATABASE)
        read_state(database, lambda state: state.copy_to(copy))
        with closing((store := Store(copy)).db):
            return skipped.lately(Engine(store, config.policy, Clock(), Lease(Path(folder))))


def _files(config: Config) -> Iterator[Finding]:
    database = config.state_dir / DATABASE
    if not saving.can_write(database):
        yield found("fail", "state", "state_unwritable", path=config.state_dir)
    elif database.exists() and not os.access(database, os.R_OK | os.W_OK):
        yield found("fail", "state", "database_unwritable", path=database)
    for subject, path in (("state", config.state_dir), ("config", config.path)):
        real = Path(os.path.realpath(path))
        temporary = (os.path.realpath(folder) for folder in ("/tmp", tempfile.gettempdir()))
        watched = bool(config.policy.rules and config.policy.rule_for(str(real)))
        if watched or any(map(real.is_relative_to, temporary)):
            yield found("warn", subject, "exposed", path=path, subject=subject, watched=watched)
        elif subject == "state":
            yield found("ok", subject, "state", path=path)


def _tokens(config: Config, known: Secrets) -> Iterator[Finding]:
    if known.in_keyring:
        try:
            known.fetch(known.in_keyring)
            yield Finding("ok", "keyring", say("tokens.held", names=known.in_keyring))
        except ConfigError as error:
            yield Finding("fail", "keyring", str(error))
    if os.path.isfile(config.env_file) and config.env_file.stat().st_mode & 0o077:
        yield found("warn", ".env", "env_file", path=config.env_file)
    if names := list(read_from_env_file(config)):
        yield Finding("warn", ".env", say("tokens.exposed", names=names, has_keyring=has_keyring()))
    for name in known.in_keyring:
        if name in known.in_env_file and name not in read_by_others(config.path):
            yield Finding("warn", ".env", say("tokens.unused", name=name))


def _daemon(config: Config, is_node: bool) -> Iterator[Finding]:
    try:
        reply = ask_daemon(config.state_dir, ["status"])
    except OSError as error:
        text = say("problems.cannot_ask", state_dir=config.state_dir, error=error)
        yield Finding("fail", "daemon", text)
        return
    level = "ok" if reply else "warn"
    yield found(level, "daemon", "daemon", running=bool(reply), is_node=is_node)
    for text in reply["data"].get("fleetProblems", ()) if reply else ():
        yield Finding("warn", "daemon", f"fleet: {text}")
