"""Plays the examples: prompts Codex as its user would, and waits for the bot and the person."""

import asyncio
import os
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from ....adapters.agents.codex.rpc import Rpc
from ....adapters.agents.installed import TESTED
from ....adapters.agents.table import LOCAL
from ....adapters.chats.terminal import Terminal
from ....supervisor.model.pages import PageKind
from ....supervisor.model.watch import Watch
from ....templates.words import say
from ...daemon.wiring import Daemon
from ..output import Failed
from .examples import Example, make_cart
from .model import ScriptedModel

T = TypeVar("T")
TIMEOUT = 30
STALL = 2
OUTCOME_TIMEOUT = 5
GAP = 0.4  # between examples, so that their pages are not folded into one
QUIT = ("q", "quit", "exit")


async def _until(check: Callable[[], T | None], seconds: float | None = TIMEOUT) -> T:
    async with asyncio.timeout(seconds):
        while not (result := check()):
            await asyncio.sleep(0.05)
    return result


def _at_terminal() -> bool:
    try:
        return sys.stdout.isatty() and os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return False


class Console:
    """The terminal of the person who watches, if there is one."""

    def __init__(self, leave: Callable[[], None]) -> None:
        self._leave = leave
        self.attended = _at_terminal()
        self.pressed_enter = False

    def narrate(self, name: str, /, **facts: object) -> None:
        lines = say(f"demo.{name}", **facts).splitlines()
        text = "\n".join(
            textwrap.fill(line, 78, initial_indent="# ", subsequent_indent="# ") for line in lines
        )
        coloured = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
        print(f"\x1b[36m{text}\x1b[0m" if coloured else text, end="\n\n", flush=True)

    @contextmanager
    def typing(self, command: Callable[[str], None]) -> Iterator[None]:
        """Pass on each line that is typed. A terminal gives one line for each read."""

        def read() -> None:
            try:
                data = os.read(0, 65536)
            except OSError:
                data = b""
            line = data.decode(errors="replace").strip()
            if not data or line.lower() in QUIT:
                loop.remove_reader(0)
                self._leave()
            elif line:
                print()
                command(line)
            else:
                self.pressed_enter = True

        loop = asyncio.get_running_loop()
        if self.attended:
            loop.add_reader(0, read)
        try:
            yield
        finally:
            loop.remove_reader(0)


class Player:
    def __init__(
        self,
        daemon: Daemon,
        terminal: Terminal,
        owner: Rpc,
        model: ScriptedModel,
        console: Console,
        root: Path,
    ) -> None:
        self._daemon, self._engine, self._terminal = daemon, daemon.bot.engine, terminal
        self._owner, self._model, self._console, self._root = owner, model, console, root
        self._chat = next(iter(daemon.bot.pager.workers.values())).chat

    def send(self, line: str) -> None:
        """Send it as an operator of the first chat, so that replies appear where the pages do."""
        message = self._terminal.typed(line)
        if self._chat is not self._terminal:
            message = replace(message, user=min(self._chat.operators), name=say("demo.sender"))
        self._daemon.inboxes[self._chat.name].accept(message)

    async def play(self, example: Example) -> None:
        if example.contract and not shutil.which("git"):
            self._console.narrate("no_git")
            return
        with self._handling_timeout(example.name):
            await _until(lambda: self._engine.link_states[LOCAL].attached)
            thread_id = await self._start_thread(example)
            watch = await _until(lambda: self._engine.find(LOCAL, thread_id))
            await _until(lambda: watch.title and (watch.work.baseline or not example.contract))
            self._console.narrate(f"{example.name}_story", t=watch.handle, stall=STALL)
            prompt = {"type": "text", "text": say(f"demo.{example.name}_script")}
            await self._owner.call("turn/start", threadId=thread_id, input=[prompt])
            await self._wait_for_page(example, watch)
            if example.command:
                await self._get_command(example, watch, example.command.format(watch.handle))
            else:
                if example.reactions:
                    self._console.narrate("trace")
                    self._send_shown(f"why {watch.handle}")
                    await self._settle()
                await self._pause("go_on")
            await asyncio.sleep(GAP)

    async def _start_thread(self, example: Example) -> str:
        for number, phrase in enumerate(example.reactions, 1):
            self._model.react(phrase, say(f"demo.{example.name}_script_{number}"))
        if example.contract:
            make_cart(folder := self._root / example.name / "cart")
        else:
            (folder := self._root / "shop").mkdir(exist_ok=True)
        sandbox = "workspace-write" if example.contract else "read-only"
        started = await self._owner.call("thread/start", cwd=str(folder), sandbox=sandbox)
        thread_id = started["thread"]["id"]
        await self._owner.call("thread/name/set", threadId=thread_id, name=example.title)
        return thread_id

    async def summarise(self) -> None:
        with self._handling_timeout("summary"):
            self._console.narrate("morning")
            several = len(self._daemon.inboxes) > 1  # a plain reply would reach only the first
            self._send_shown("summary --send" if several else "summary")
            await self._settle()
            await self._pause("look_around")

    @contextmanager
    def _handling_timeout(self, example: str) -> Iterator[None]:
        """Fail on a timeout, unless a person's own commands may have caused it."""
        try:
            yield
        except TimeoutError:
            workers = self._daemon.bot.pager.workers.items()
            problems = {name: worker.problem for name, worker in workers if worker.problem}
            if problems or not self._console.attended:
                text = say("demo.stuck", step=example, problems=problems, tested=TESTED["codex"])
                raise Failed(text) from None
            self._console.narrate("skipped")

    async def _wait_for_page(self, example: Example, watch: Watch) -> None:
        await _until(lambda: watch.turn)
        policy = self._engine.policy
        try:
            # Only for this example: on a slow machine the others would stall too.
            if example.page is PageKind.STALLED:
                self._engine.policy = replace(policy, stall=STALL)
                self._engine.advance_all()
            if example.page:
                await _until(lambda: _paged(watch, example.page) or _commanded(watch))
        finally:
            self._engine.policy = policy
        await self._settle()

    async def _get_command(self, example: Example, watch: Watch, command: str) -> None:
        def done() -> bool:
            if example.refused:
                return bool(journal.latest(watch.handle, ["refused"], 1))
            return _commanded(watch) or not _paged(watch, example.page)

        journal = self._engine.store.journal
        await self._pause("your_turn", done, command=command, buttons=not example.refused)
        if not done():
            self._send_shown(command)
            await _until(done)
        if not example.refused and watch.writes:
            with suppress(TimeoutError):
                outcome = PageKind.VERIFIED if example.contract else PageKind.ENDED
                await _until(lambda: _paged(watch, outcome), OUTCOME_TIMEOUT)
        await self._settle()

    async def _pause(
        self, hint: str, done: Callable[[], bool] = lambda: False, **facts: object
    ) -> None:
        console = self._console
        if console.attended and not done():
            console.pressed_enter = False
            console.narrate(hint, chat=self._chat.name, p=self._chat.command_prefix, **facts)
            await _until(lambda: console.pressed_enter or done(), seconds=None)

    def _send_shown(self, command: str) -> None:
        print(say("demo.typed", command=command), end="\n\n", flush=True)
        self.send(command)

    async def _settle(self) -> None:
        parts = [*self._daemon.inboxes.values(), *self._daemon.bot.pager.workers.values()]
        await _until(lambda: all(part.idle.is_set() for part in parts))


def _paged(watch: Watch, kind: PageKind | None) -> bool:
    return any(page.cause.kind is kind and not page.outcome for page in watch.pages.values())


def _commanded(watch: Watch) -> bool:
    return any(write.caller.person for write in watch.writes)
