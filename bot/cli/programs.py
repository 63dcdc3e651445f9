"""The commands that are no verbs. Each imports late, so that it loads only what it needs."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ...supervisor.model.verbs import Verb
from ..config.extras import require_extra
from ..config.files import ConfigError, config_path
from ..setup.output import failing_on_os_error, say, show, show_reply
from .group import FILE, IGNORED_JSON, JSON, Choice, Root, Section, VerbCommand
from .running import run_async, run_daemon, start_logging

if TYPE_CHECKING:
    from ..config.load import Config
    from ..frontends.peers.tokens import Tokens

WANTS_A_FILE = 3  # the exit code on which a completion script offers the names of files
_SETTINGS = {
    "help_option_names": ["-h", "--help"],
    "terminal_width": 80,
    "token_normalize_func": lambda word: word.lower().replace("_", "-"),
}


@click.group(
    "threadwarden",
    cls=Root,
    commands=[VerbCommand(verb) for verb in Verb],
    params=[JSON],
    context_settings=_SETTINGS,
    no_args_is_help=False,
    epilog="`threadwarden COMMAND --help` explains one command.",
)
@click.version_option(package_name="threadwarden", message="%(prog)s %(version)s")
def cli(config: str | None, as_json: bool) -> None:
    """The on-call bot for coding agents."""


@cli.command(section=Section.SETUP)
@click.option("--chat", is_flag=True, help="Page the chats of your config, and not the terminal.")
def demo(config: str | None, chat: bool) -> int:
    """Play a short night on real Codex, with no account."""
    from ..setup.demo.command import demo

    start_logging()
    return run_async(demo(_load(config) if chat else None))


@cli.command(section=Section.SETUP)
def init(config: str | None) -> int:
    """Ask for tokens and write a config."""
    from ..setup import wizard

    start_logging()
    return wizard.init(config_path(config))


_FOLDER = click.argument("folder", metavar="[DIR]", type=FILE, required=False)
_VERIFY = click.option(
    "--verify",
    metavar="COMMAND",
    multiple=True,
    help="A command that must pass. The default is the project's test command.",
)
_TIMEOUT = click.option("--timeout", metavar="TIME", help="For each command. The default is 10m.")


@cli.group(section=Section.SETUP, no_args_is_help=False)
def contract(config: str | None) -> None:
    """Set up the checks that decide when a thread is done."""


@contract.command(params=[JSON])
@_FOLDER
@_VERIFY
@_TIMEOUT
@click.option("--no-sandbox", is_flag=True, help="Run the checks outside Codex's sandbox.")
@click.option("--yes", "-y", is_flag=True, help="Write the rule without asking.")
@click.option("--replace", is_flag=True, help="With --yes, change a contract that is there.")
def suggest(config: str | None, **options: Any) -> int:
    """Find and try a project's tests, and write its rule."""
    from ..setup.suggest import suggest

    return suggest(config, **options)


@cli.command(
    section=Section.SETUP,
    params=[JSON],
    context_settings={"token_normalize_func": lambda word: re.sub("[-_]code$", "", word.lower())},
)
@click.argument("action", type=Choice(["install", "status", "uninstall"]))
@click.argument("agents", type=Choice(["claude", "codex"]), nargs=-1)
def hooks(config: str | None, as_json: bool, action: str, agents: tuple[str, ...]) -> int:
    """Manage the hooks in Claude Code and Codex."""
    from ..setup.hooks.command import hooks

    return hooks(action, agents, config, as_json)


@cli.command(section=Section.SETUP)
def doctor(config: str | None) -> int:
    """Check the agents, the config and the chats."""
    from ..setup.doctor import doctor

    start_logging()
    return run_async(doctor(_load(config)))


@cli.group(section=Section.SETUP, no_args_is_help=False)
def tokens(config: str | None) -> None:
    """Keep tokens in the OS keyring."""


@tokens.command(params=[IGNORED_JSON])
def move(config: str | None) -> None:
    """Move the .env's tokens into the OS keyring."""
    from ..setup.tokens import tokens

    tokens(_load(config))


@tokens.command("set", params=[IGNORED_JSON], context_settings={"allow_extra_args": True})
@click.argument("name")
def set_token(config: str | None, name: str) -> None:
    """Ask for a new token, and store it."""
    from ..setup.tokens import tokens

    if click.get_current_context().args:  # Click's own refusal would print the token
        raise click.UsageError("Give only the token's name. The token is asked for.")
    tokens(_load(config), name)


@cli.command(section=Section.SETUP)
def run(config: str | None) -> int:
    """Watch and page, in the foreground."""
    return run_daemon(config, as_node=False)


@cli.command(section=Section.SETUP, params=[JSON])
@click.argument("action", type=Choice(["install", "status", "uninstall", "print"]))
@click.option("--print", "only_print", is_flag=True, hidden=True)
def service(config: str | None, as_json: bool, action: str, only_print: bool) -> int:
    """Run it as a systemd user unit or a launchd agent."""
    from ..setup.service import service

    if (as_json and action != "status") or (only_print and action != "install"):
        raise click.UsageError("Only `status` takes --json, and only `install` takes --print.")
    return service("print" if only_print else action, config, as_json)


@cli.command(section=Section.SETUP, params=[JSON])
def reload(config: str | None, as_json: bool) -> int:
    """Have the running bot take up a changed config."""
    from .client import reload

    return show_reply(reload(config), as_json)


def _real_file(ctx: click.Context, param: click.Parameter, name: str) -> Path:
    if not name or name.startswith("-"):
        raise click.BadParameter("give the name of a file.")
    return Path(os.path.expanduser(name))


@cli.command(section=Section.SETUP, params=[JSON])
@click.argument("file", type=FILE, callback=_real_file)
def backup(config: str | None, as_json: bool, file: Path) -> int:
    """Copy the state to a new file, even while the bot runs."""
    from ..setup.backup import backup

    return backup(file, config, as_json)


@cli.command(section=Section.SETUP, params=[JSON])
@click.argument("file", type=FILE, callback=_real_file)
def restore(config: str | None, as_json: bool, file: Path) -> int:
    """Put a backup back, with every grant expired."""
    from ..setup.backup import restore

    return restore(file, config, as_json)


@cli.command(section=Section.SETUP)
@click.argument("shell", type=Choice(["bash", "zsh", "fish"]))
def completion(config: str | None, shell: str) -> None:
    """Print the script that completes commands in that shell."""
    show(say(f"completion.{shell}"))


@cli.command("completion words", hidden=True)
@click.argument("words", nargs=-1, required=True)
def completion_words(config: str | None, words: tuple[str, ...]) -> int:
    """Answer a completion script, at each press of Tab. Installed scripts rely on the format."""
    if (found := cli.complete(list(words[:-1]), words[-1])) is None:
        return WANTS_A_FILE
    for word, meaning in found.items():
        show(f"{word}\t{meaning}" if meaning else word)
    return 0


@cli.command("nodes setup", section=Section.FLEET, params=[IGNORED_JSON])
@click.argument("names", metavar="[NODE...]", nargs=-1)
@click.option("--url", metavar="tls://HOST:PORT", help="The server's address, the first time.")
def nodes_setup(config: str | None, names: tuple[str, ...], url: str | None) -> int:
    """Write the NATS server's config, and each node's."""
    start_logging()
    require_extra("fleet")
    from ..setup.nodes import setup

    return setup(_load(config), names, url)


@cli.command(section=Section.FLEET)
def node(config: str | None) -> int:
    """Report to a gateway, in the foreground."""
    return run_daemon(config, as_node=True)


@cli.command(section=Section.PEERS, params=[IGNORED_JSON])
@click.argument("setup", type=Choice(["setup"]), required=False)
def mcp(config: str | None, setup: str | None) -> None:
    """Serve MCP on stdio, or install its skill for Codex."""
    require_extra("mcp")
    with failing_on_os_error("peers.cannot_write"):
        if setup:
            from ..setup.skill import set_up

            set_up(config)
            return
        _load(config)  # a wrong config should show at the start
        start_logging("WARNING")
        import asyncio

        from ..frontends.peers.mcp_server import serve

        asyncio.run(serve(config))


@cli.group(section=Section.PEERS, params=[IGNORED_JSON], invoke_without_command=True)
@click.pass_context
def a2a(ctx: click.Context, config: str | None) -> None:
    """Manage the tokens of A2A."""
    if ctx.invoked_subcommand is None:
        ctx.invoke(list_tokens, config=config)


def _peer_name(ctx: click.Context, param: click.Parameter, name: str) -> str:
    from ..frontends.peers.tokens import NAME

    if not NAME.fullmatch(name):
        raise click.BadParameter('use up to 40 small letters, digits, "-" or "_".')
    return name


@a2a.command(params=[IGNORED_JSON])
@click.argument("name", callback=_peer_name)
@click.option("--outside", is_flag=True, help="For an agent that is not a watched thread.")
@click.option("--thread", metavar="THREAD", help="For this thread, which cannot answer itself.")
def issue(config: str | None, name: str, outside: bool, thread: str | None) -> None:
    """Print a new A2A token.

    With neither option, its holder can only read.
    """
    handle_or_id = r"(?i)t[1-9]\d*|[0-9a-f]{8}-[0-9a-f-]{27}"
    if thread is not None and (outside or not re.fullmatch(handle_or_id, thread)):
        raise click.UsageError("Give either --outside, or --thread with a handle or a thread's id.")
    with _a2a_tokens(config) as tokens:
        show(tokens.issue(name, thread, outside))
    show(say("peers.issued", name=name, answers=bool(outside or thread)), is_error=True)


@a2a.command("list", params=[IGNORED_JSON])
def list_tokens(config: str | None) -> None:
    """List who holds an A2A token."""
    with _a2a_tokens(config) as tokens:
        show(say("peers.tokens", holders=list(tokens.holders().values())))


@a2a.command(params=[IGNORED_JSON])
@click.argument("name", callback=_peer_name)
def revoke(config: str | None, name: str) -> None:
    """Revoke an A2A token."""
    with _a2a_tokens(config) as tokens:
        if not tokens.revoke(name):
            raise ConfigError(say("peers.no_token", name=name))
    show(say("peers.revoked", name=name))


@cli.command(section=Section.LOOKING, params=[JSON])
@click.option("--sign-out", is_flag=True, help="Sign every browser out instead.")
@click.option("--metrics-token", is_flag=True, help="Print a new token for /metrics instead.")
def board(config: str | None, as_json: bool, sign_out: bool, metrics_token: bool) -> int:
    """Print a one-time link to the web board."""
    from .client import board

    if sign_out and metrics_token:
        raise click.UsageError("Give only one of --sign-out and --metrics-token.")
    wanted = "sign-out" if sign_out else "metrics-token" if metrics_token else "link"
    return show_reply(board(wanted, config), as_json)


@cli.command(section=Section.LOOKING)
def tui(config: str | None) -> int:
    """Watch and command in this terminal."""
    require_extra("tui")
    # Textual draws on standard error.
    if not all(map(os.isatty, (0, 1, 2))) or os.environ.get("TERM") == "dumb":
        raise ConfigError(say("tui.no_terminal"))
    from ..frontends.tui.app import Tui

    app = Tui(_load(config).state_dir)
    app.run(mouse=False)  # no stray click presses anything, and the terminal still selects text
    return app.return_code or 0


@cli.command(section=Section.LOOKING, params=[IGNORED_JSON])
@click.argument("file", type=FILE)
def classify(config: str | None, file: str) -> int:
    """Read turn endings, given as JSON lines.

    A line is {"id": "a", "text": "Shall I go on?"}. Give - to read standard input.
    """
    from .classify import classify

    return classify(file, config)


@cli.command(section=Section.LOOKING, params=[JSON])
@click.argument("file", type=FILE)
def inspect(config: str | None, as_json: bool, file: str) -> None:
    """Read a Codex or Claude Code transcript.

    They are under ~/.codex/sessions and ~/.claude/projects. Give - to read standard input.
    """
    from .inspect_file import inspect

    inspect(file, as_json)


@cli.command(section=Section.LOOKING, params=[JSON])
@_FOLDER
@click.option("--since", metavar="REF", required=True, help="The commit or branch before the work.")
@_VERIFY
@click.option("--passes", metavar="TEST", multiple=True, help="A test that must run and pass.")
@click.option(
    "--proof",
    type=Choice(["optional", "required"]),
    metavar="required",
    help="Something must have failed before the work, and pass now.",
)
@_TIMEOUT
@click.option("--sandbox", is_flag=True, help="Run the commands in Codex's sandbox.")
def check(config: str | None, **options: Any) -> int:
    """Give the verdict on the work in a checkout.

    The work is all that changed since REF, committed or not. It needs no config and no running
    bot, and exits 0 only for `verified`.
    """
    from .check import check

    return check(**options)


@cli.command(section=Section.LOOKING, params=[JSON])
@click.argument("ledger", type=FILE)
def coverage(config: str | None, as_json: bool, ledger: str) -> int:
    """Check a claim that everything was reviewed.

    LEDGER is a JSON file. Give - to read standard input.
    """
    from .coverage import coverage

    return coverage(ledger, as_json)


@cli.command(section=Section.LOOKING, params=[JSON])
def mine(config: str | None, as_json: bool) -> int:
    """Report recurring friction, in a form safe to publish."""
    from .mine import mine

    return mine(config, as_json)


def _load(config: str | None) -> "Config":
    from ..config.load import load_config

    return load_config(config)


@contextmanager
def _a2a_tokens(config: str | None) -> Iterator["Tokens"]:
    from ..frontends.peers.tokens import Tokens

    with failing_on_os_error("peers.cannot_write"):
        yield Tokens(_load(config).state_dir)
