"""`threadwarden mcp` and `threadwarden a2a`."""

import asyncio
import logging
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path

from ...adapters.agents.codex.endpoint import codex_home
from ...templates.words import say
from ..config.extras import require_extra
from ..config.files import ConfigError, config_path
from ..config.load import load_config
from ..daemon import logs
from ..frontends.peers.tokens import NAME, Tokens
from ..frontends.peers.tools import LONGEST_WAIT_MS

SKILL = "supervise-threads"
_THREAD = re.compile(r"t[1-9]\d*|[0-9a-f]{8}-[0-9a-f-]{27}", re.IGNORECASE)
# Codex passes on almost none of its environment, and these say where things are.
_PLACES = ("CODEX_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME")


def mcp(words: list[str], config: str | None) -> int:
    if words not in ([], ["setup"]):
        raise ConfigError(say("peers.mcp_usage"))
    return _writing(lambda: _set_up(config) if words else _serve(config))


def a2a(words: list[str], config: str | None) -> int:
    return _writing(lambda: _manage_tokens(words, Tokens(load_config(config).state_dir)))


def _writing(job: Callable[[], None]) -> int:
    try:
        job()
    except OSError as error:
        print(say("peers.cannot_write", error=error), file=sys.stderr)
        return 1
    return 0


def _serve(config: str | None) -> None:
    require_extra("mcp")
    load_config(config)  # a wrong one should show at the start
    logs.set_up(logging.WARNING)
    from ..frontends.peers.mcp_server import serve

    asyncio.run(serve(config))


def skill_file() -> Path:
    return codex_home() / "skills" / SKILL / "SKILL.md"


def _set_up(config: str | None) -> None:
    require_extra("mcp")
    file, text = skill_file(), say("skill.skill", name=SKILL) + "\n"
    file.parent.mkdir(parents=True, exist_ok=True)
    if file.exists() and file.read_bytes() != text.encode():
        file.replace(file.with_suffix(".md.old"))
    file.write_text(text, encoding="utf-8")
    path = config_path(config)
    facts = {
        "program": str(Path(sys.argv[0]).absolute()),
        "arguments": ["--config", str(path), "mcp"] if path.exists() else ["mcp"],
        "env": {name: os.environ[name] for name in _PLACES if os.environ.get(name)},
        "timeout": LONGEST_WAIT_MS // 1000 + 60,
    }
    print(say("peers.setup", skill=file, home=codex_home(), config=path, **facts))


def _manage_tokens(words: list[str], tokens: Tokens) -> None:
    match words:
        case [] | ["list"]:
            print(say("peers.tokens", holders=list(tokens.holders().values())))
        case ["revoke", name] if NAME.fullmatch(name):
            if not tokens.revoke(name):
                raise ConfigError(say("peers.no_token", name=name))
            print(say("peers.revoked", name=name))
        case ["issue", name, *flags] if NAME.fullmatch(name):
            thread = flags[1] if len(flags) == 2 and flags[0] == "--thread" else None
            if not (_THREAD.fullmatch(thread) if thread else flags in ([], ["--outside"])):
                raise ConfigError(say("peers.a2a_usage"))
            print(tokens.issue(name, thread, outside=flags == ["--outside"]))
            print(say("peers.issued", name=name, answers=bool(flags)), file=sys.stderr)
        case _:
            raise ConfigError(say("peers.a2a_usage"))
