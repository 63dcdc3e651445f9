"""Plays the night: types what a person would, and waits for the bot and for whoever watches."""

import asyncio
import os
import sys
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from ....adapters.agents.installed import TESTED
from ....adapters.agents.table import LOCAL
from ....adapters.chats.terminal import Terminal
from ....adapters.messages import Card
from ....supervisor.model.pages import PageKind
from ....supervisor.model.policy import QueuePolicy
from ....supervisor.model.task import TaskPhase, TaskState
from ....supervisor.model.watch import Watch
from ....supervisor.queue.tasks import task_of
from ....templates.words import say
from ...daemon.wiring import Daemon
from ..output import Failed
from .examples import EXAMPLES, Example, git
from .model import ScriptedModel

T = TypeVar("T")
TIMEOUT = 30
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


class DemoTerminal(Terminal):
    async def edit(self, ref: str, card: Card, mentions: Sequence[str] = ()) -> None:
        """Each page's own edit already tells what has changed in the summary."""
        if not any(section.page for section in card.sections):
            await super().edit(ref, card, mentions)


class Player:
    def __init__(
        self, daemon: Daemon, terminal: Terminal, model: ScriptedModel, console: Console, shop: Path
    ) -> None:
        self._daemon, self._engine, self._terminal = daemon, daemon.bot.engine, terminal
        self._model, self._console, self._shop = model, console, shop
        self._chat = next(iter(daemon.bot.pager.workers.values())).chat

    def send(self, line: str) -> None:
        """Send it as an operator of the first chat, so that replies appear where the pages do."""
        message = self._terminal.typed(line)
        if self._chat is not self._terminal:
            message = replace(message, user=min(self._chat.operators), name=say("demo.sender"))
        self._daemon.inboxes[self._chat.name].accept(message)

    async def play(self) -> None:
        self._set_places(0)
        with self._handling_timeout("evening"):
            await _until(lambda: self._engine.link_states[LOCAL].attached)
            self._console.narrate("evening")
            queued = [(example, await self._queue(example)) for example in EXAMPLES]
            await self._pause("go_on")
            for example, watch in queued:
                with self._handling_timeout(f"{example.name} task"):
                    await self._run(example, watch)
        self._set_places(1)  # for a task that the person adds or reopens
        with self._handling_timeout("morning"):
            await self._morning()
        await self._pause("look_around")

    def _set_places(self, count: int) -> None:
        """A task that waits on a person frees its place, and the next would talk over its scene."""
        self._engine.policy = replace(self._engine.policy, queue=QueuePolicy(parallel=count))
        self._engine.announce()

    async def _queue(self, example: Example) -> Watch:
        text, tasks = say(f"demo.{example.name}_task"), self._engine.tasks.values()
        self._model.react(text, say(f"demo.{example.name}_script"))
        await self._send_shown(f"queue add shop {text} {example.options}".strip())
        return await _until(lambda: next((w for w in tasks if task_of(w).text == text), None))

    async def _run(self, example: Example, watch: Watch) -> None:
        task = task_of(watch)
        if task.closed:
            return
        self._console.narrate(f"{example.name}_story", q=task.id)
        self._set_places(1)
        try:
            await _until(lambda: task.phase is not TaskPhase.WAITING)
        finally:
            self._set_places(0)
        if example.asks and example.then is not None:
            await _until(lambda: _paged(watch) or task.closed)
            await self._settle()
            self._model.react(example.then, say(f"demo.{example.name}_script_2"))
            command = f"answer {task.id} {example.answer}"
            await self._your_turn(command, lambda: example.asks not in _paged(watch))
        await _until(lambda: _paged(watch) - {example.asks} or task.closed)
        await self._settle()
        await self._pause("go_on")
        await asyncio.sleep(GAP)

    async def _morning(self) -> None:
        self._console.narrate("morning")
        several = len(self._daemon.inboxes) > 1  # a plain reply would reach only the first
        await self._send_shown("summary --send" if several else "summary")
        watches = list(self._engine.tasks.values())
        if good := [watch for watch in watches if watch.task_state is TaskState.VERIFIED]:
            tasks = [task_of(watch) for watch in good]
            self._console.narrate("promoting")
            await self._your_turn(
                f"promote {' '.join(task.id for task in tasks)}",
                lambda: all(task.phase is not TaskPhase.STARTED or task.problem for task in tasks),
            )
            await _until(lambda: all(task.phase is not TaskPhase.PROMOTING for task in tasks))
            await self._settle()
        if cheat := next((task_of(w) for w in watches if PageKind.REVIEW in _paged(w)), None):
            await self._your_turn(f"drop {cheat.id}", lambda: cheat.closed)
        self._console.narrate("result", log=git(self._shop, "log", "--format=%h %s", "main"))

    @contextmanager
    def _handling_timeout(self, step: str) -> Iterator[None]:
        """Fail on a timeout, unless a person's own commands may have caused it."""
        try:
            yield
        except TimeoutError:
            workers = self._daemon.bot.pager.workers.items()
            problems = {name: worker.problem for name, worker in workers if worker.problem}
            if problems or not self._console.attended:
                text = say("demo.stuck", step=step, problems=problems, tested=TESTED["codex"])
                raise Failed(text) from None
            self._console.narrate("skipped")

    async def _your_turn(self, command: str, done: Callable[[], bool]) -> None:
        await self._pause("your_turn", done, command=command)
        if not done():
            await self._send_shown(command)
            await _until(done)
        await self._settle()

    async def _pause(
        self, hint: str, done: Callable[[], bool] = lambda: False, **facts: object
    ) -> None:
        console = self._console
        if console.attended and not done():
            console.pressed_enter = False
            console.narrate(hint, chat=self._chat.name, p=self._chat.command_prefix, **facts)
            await _until(lambda: console.pressed_enter or done(), seconds=None)

    async def _send_shown(self, command: str) -> None:
        print(say("demo.typed", command=command), end="\n\n", flush=True)
        self.send(command)
        await self._settle()

    async def _settle(self) -> None:
        parts = [*self._daemon.inboxes.values(), *self._daemon.bot.pager.workers.values()]
        await _until(lambda: all(part.idle.is_set() for part in parts))


def _paged(watch: Watch) -> set[PageKind]:
    return {page.cause.kind for page in watch.open_pages if page.posted_at}
