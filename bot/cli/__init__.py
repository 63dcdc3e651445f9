"""The `threadwarden` program. It imports little until it knows that it needs more."""

import atexit
import gc
import os
import sys

from . import arguments

USAGE = """\
usage: threadwarden [--config FILE] COMMAND [--json]

The on-call bot for coding agents.

Setting up and running:
  demo [--chat]               play a short night on real Codex, with no account
  init                        ask for tokens and write a config
  hooks install|status|uninstall [claude|codex]
                              manage the hooks in Claude Code and Codex
  doctor                      check the agents, the config and the chats
  tokens move | set NAME      move tokens into the OS keyring, or store a new one
  run                         watch and page, in the foreground
  service install|status|uninstall|print
                              run it as a systemd user unit or a launchd agent
  reload                      have the running bot take up a changed config
  backup | restore FILE       copy the state to a new file, or put that back
  completion bash|zsh|fish    print the script that completes these commands

Many machines:
  nodes setup [--url tls://HOST:PORT] [NODE...]
                              write the NATS server's config, and each node's
  node                        report to a gateway, in the foreground
  nodes list | pending | approve ID | revoke ID

Other agents:
  mcp [setup]                 serve MCP on stdio, or install its skill for Codex
  a2a issue NAME [--outside | --thread THREAD]
                              print a new A2A token; also list, and revoke NAME

Looking:
  status [THREAD]             list the watched threads
  show [THREAD]               print what waits on you
  why THREAD                  explain its last pages and silences
  checkpoint THREAD           print its open gates, evidence and grant
  log [THREAD]                list who did what, and why
  summary [--send]            print the summary, or post it
  sessions [--search TEXT] [--archived] [--host ID] [--limit N] [--cursor CURSOR]
                              list the stored Codex sessions of every host
  board [--sign-out]          print a one-time link to the web board
  tui                         watch and command in this terminal
  classify FILE               read turn endings, given as JSON lines
  inspect FILE                read a Codex or Claude Code transcript
  coverage LEDGER             check a claim that everything was reviewed
  mine                        report recurring friction, in a form safe to publish

Writing to an agent, through the gates:
  answer THREAD approve|deny|TEXT
  steer THREAD REASON KEY [-- NOTE]
  abort THREAD REASON KEY
  continue THREAD REASON KEY
  approve-handoff THREAD REASON KEY
  delta THREAD amends CLAIM VALUE | retracts CLAIM | --file FILE

Controlling the bot:
  handoff THREAD SKILL [WHY]  propose a skill, held until approved
  verify THREAD               run its contract's checks now
  accept | reject THREAD      settle work that needs review
  watch THREAD --contract NAME
  renew | dismiss | watch | unwatch THREAD
  mute [THREAD] [DURATION]    and unmute [THREAD]
  here | away

`threadwarden help` explains each. The config is --config, else
$THREADWARDEN_CONFIG, else config.toml in your config folder."""

_ENVELOPES = ("steer", "abort", "continue", "approve-handoff", "approve_handoff")

# Each program's function, imported only when it is called, and what that is given. `flags` are
# its `words` and any --json, for one that has none to refuse. All else is for the daemon's grammar.
PROGRAMS = {
    "demo": ("programs.demo", "flags config"),
    "init": ("programs.init", "flags config"),
    "doctor": ("programs.doctor", "flags config"),
    "tokens": (".setup.tokens.tokens", "words config"),
    "run": ("programs.run", "flags config"),
    "node": ("programs.node", "flags config"),
    "nodes setup": ("programs.nodes_setup", "words config"),
    "hooks": (".setup.hooks.command.hooks", "words config json"),
    "service": (".setup.service.command.service", "words config json"),
    "reload": ("reload.reload", "words config json"),
    "backup": (".setup.backup.backup", "words config json"),
    "restore": (".setup.backup.restore", "words config json"),
    "completion": ("completion.completion", "flags config"),
    "mcp": ("peers.mcp", "words config"),
    "a2a": ("peers.a2a", "words config"),
    "tui": ("tui.tui", "flags config"),
    "classify": ("classify.classify", "words config"),
    "inspect": ("inspect_file.inspect", "words json"),
    "coverage": ("coverage.coverage", "words json"),
    "mine": ("mine.mine", "words config json"),
}
LOCAL_COMMANDS = ("board", *(name.replace(" ", "_") for name in PROGRAMS))  # as help.j2 names them


def main() -> int:
    # Imports make little garbage, and an exit frees it all: looking for it is a fifth of a command.
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)

    try:
        words, options = arguments.split(sys.argv[1:])
    except arguments.Ambiguous as doubt:
        from ...templates.words import say

        print(say("problems.option_or_text", word=str(doubt)), file=sys.stderr)
        return 2
    if "--version" in options:
        from importlib.metadata import version

        print(f"threadwarden {version('threadwarden')}")
        return 0
    if not words or "--help" in options:
        print(USAGE)
        return 0 if "--help" in options else 2

    config, as_json = options.get("--config"), "--json" in options
    if config == "":
        print("--config needs a file, as in --config ~/threadwarden.toml", file=sys.stderr)
        return 2

    from ..config.files import ConfigError

    try:
        for length in (2, 1):
            if (name := " ".join(words[:length]).lower()) in PROGRAMS:
                return _program(name, words[length:], config, as_json)
        return _command(words, config, as_json)
    except ConfigError as error:
        print(error, file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0


def _program(name: str, words: list[str], config: str | None, as_json: bool) -> int:
    from importlib import import_module

    # Where rich and click are installed, httpx loads them for a command line of its own: 8 MiB.
    sys.modules.setdefault("httpx._main", None)  # pyright: ignore[reportArgumentType]
    target, takes = PROGRAMS[name]
    module, _, function = target.rpartition(".")
    flags = words + ["--json"] * as_json
    given = {"words": words, "flags": flags, "config": config, "json": as_json}
    program = getattr(import_module(f".{module}", __package__), function)
    return program(*(given[each] for each in takes.split()))


def _with_file_read(words: list[str]) -> list[str]:
    """The daemon opens no file that a caller names."""
    from pathlib import Path

    from ..config.files import read_text

    at = words.index("--file") if "--file" in words[:5][:-1] else None
    if at is None:
        return words
    name = words[at + 1]
    return [*words[:at], read_text(Path("/dev/stdin" if name == "-" else name)), *words[at + 2 :]]


def _command(words: list[str], config: str | None, as_json: bool) -> int:
    import json

    from .client import request

    if words[0].lower() == "board":
        from .board import board

        reply = board(words[1:], config)
    else:
        reply = request(_with_file_read(words) if words[0].lower() == "delta" else words, config)
    if as_json or (words[0].lower() in _ENVELOPES and not sys.stdout.isatty()):
        print(json.dumps(reply["data"]))
    else:
        stream = sys.stderr if reply["exit"] else sys.stdout
        encoding = stream.encoding or "utf-8"
        print(reply["text"].encode(encoding, "replace").decode(encoding), file=stream)
    sys.stdout.flush()
    return reply["exit"]
