"""`demo`: the real daemon and a private Codex, in a folder that is removed afterwards."""

import asyncio
import shutil
import signal
import tempfile
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from pathlib import Path

from ....adapters.agents.installed import TESTED, find_codex
from ....adapters.agents.table import LOCAL
from ....adapters.control_socket import ask_daemon
from ....templates.words import say
from ...config.extras import install_command
from ...config.load import Config, parse_config
from ...daemon import wiring
from ..output import Failed, failing_on_os_error
from .codex import ScriptedCodex
from .examples import CHECK, make_shop
from .model import ScriptedModel
from .player import Console, DemoTerminal, Player

SETTINGS = f"""
state_dir = "state"
paging = {{ after = "0s", stall = "1d", reminders = 0 }}
summary = {{ at = [] }}

[[watch]]
name = "shop"
cwd = "shop"
allow = {{ start = 20, promote = 20, answer = 20, continue = 10, abort = 3 }}
contract = {{ verify = "{CHECK}" }}
"""


async def demo(config: Config | None) -> int:
    binary = find_codex()
    if binary is None:
        raise Failed(say("demo.no_codex", command=install_command("demo")))
    if not shutil.which("git"):
        raise Failed(say("demo.no_git"))
    chats = _own_chats(config) if config else {}
    exit_codes = []

    def leave(exit_code: int = 0) -> None:
        if not exit_codes:  # a second Ctrl-C must not cut the cleaning up short
            exit_codes.append(exit_code)
            playing.cancel()

    console = Console(leave)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, leave, 128 + number)
    # The stack is outside the task that is cancelled, so it always unwinds in full.
    async with AsyncExitStack() as stack:
        folder = tempfile.TemporaryDirectory(prefix="tw-demo-", ignore_cleanup_errors=True)
        root = Path(stack.enter_context(folder)).resolve()
        own = parse_config(root / "config.toml", SETTINGS)
        if config:  # the path only says where the tokens are
            file = own.file.model_copy(update=chats)
            own = replace(own, path=config.path, file=file, chats=file.chats)
        console.narrate("opening", chats=list(chats), present=console.attended)
        playing = asyncio.create_task(_play(stack, binary, own, console))
        with suppress(asyncio.CancelledError):
            await playing
    with suppress(OSError):  # after a hang-up there is no terminal to write to
        console.narrate("stopped" if exit_codes else "closing", chats=list(chats))
    return exit_codes[0] if exit_codes else 0


def _own_chats(config: Config) -> dict[str, object]:
    if not (chats := config.file.chats):
        raise Failed(say("demo.no_chat", path=config.path))
    for name, table in chats.items():
        if not table.operators:
            raise Failed(f"{name}: {say('problems.no_operators')}")
    with failing_on_os_error("problems.cannot_ask", state_dir=config.state_dir):
        if ask_daemon(config.state_dir, ["status"]) is not None:
            raise Failed(say("demo.daemon_runs"))
    # All that the pages quote is scripted, and without excerpts nothing could be approved.
    return {
        name: table.model_copy(update={"excerpts": True, "pin": False})
        for name, table in chats.items()
    }


async def _play(stack: AsyncExitStack, binary: Path, config: Config, console: Console) -> None:
    root = config.state_dir.parent
    model = stack.enter_context(ScriptedModel())
    codex = ScriptedCodex(binary, root / "codex", model, sandbox="workspace-write")
    stack.push_async_callback(codex.kill)
    try:
        await codex.start()
    except (OSError, RuntimeError) as error:
        facts = {"binary": binary, "error": str(error).strip(), "tested": TESTED["codex"]}
        raise Failed(say("demo.codex_failed", **facts)) from None
    make_shop(root / "shop")
    terminal = DemoTerminal(input_fd=None)
    running = wiring.running(config, terminal=terminal, endpoints={LOCAL: codex.endpoint})
    started = await stack.enter_async_context(running)
    player = Player(started, terminal, codex.model, console, root / "shop")
    with console.typing(player.send):
        await player.play()
