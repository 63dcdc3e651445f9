"""Plays scenes: prompts Codex as its owner would, and waits for the daemon and the audience."""

import asyncio
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from ....adapters.agents.versions import TESTED
from ....adapters.chats.terminal import Terminal
from ....supervisor.model.pages import PageKind
from ....supervisor.model.watch import Watch
from ....templates.words import say
from ...daemon.run import CannotRun, Daemon
from ...engine.links import LOCAL
from .audience import Audience
from .cart import make_cart
from .codex import Owner
from .model import ScriptedModel
from .scenes import Scene

T = TypeVar("T")
PATIENCE = 30
STALL = 2
AFTERMATH = 5
BEAT = 0.4  # between scenes, so that their pages are not folded into one


async def _until(check: Callable[[], T | None], patience: float | None = PATIENCE) -> T:
    async with asyncio.timeout(patience):
        while not (result := check()):
            await asyncio.sleep(0.05)
    return result


class Stage:
    def __init__(
        self,
        daemon: Daemon,
        terminal: Terminal,
        owner: Owner,
        model: ScriptedModel,
        audience: Audience,
        root: Path,
    ) -> None:
        self._daemon, self._engine, self._terminal = daemon, daemon.bot.engine, terminal
        self._owner, self._model, self._audience, self._root = owner, model, audience, root
        self._chat = next(iter(daemon.bot.pager.workers.values())).chat

    def send(self, line: str) -> None:
        """As an operator of the first chat, so that replies appear where the pages do."""
        message = self._terminal.typed(line)
        if self._chat is not self._terminal:
            message = replace(message, user=min(self._chat.operators), name=say("demo.sender"))
        self._daemon.inboxes[self._chat.name].accept(message)

    async def play(self, scene: Scene) -> None:
        if scene.contract and not shutil.which("git"):
            self._audience.narrate("no_git")
            return
        with self._on_time(scene.name):
            await _until(lambda: self._engine.link_states[LOCAL].attached)
            thread_id = await self._start_thread(scene)
            watch = await _until(lambda: self._engine.find(LOCAL, thread_id))
            await _until(lambda: watch.title and (watch.work.baseline or not scene.contract))
            self._audience.narrate(f"{scene.name}_story", t=watch.handle, stall=STALL)
            await self._owner.prompt(thread_id, say(f"demo.{scene.name}_script"))
            await self._reach(scene, watch)
            if scene.command:
                await self._have_sent(scene, watch, scene.command.format(watch.handle))
            else:
                if scene.reactions:
                    self._audience.narrate("trace")
                    self._send_for_them(f"why {watch.handle}")
                    await self._settle()
                await self._pause("go_on")
            await asyncio.sleep(BEAT)

    async def _start_thread(self, scene: Scene) -> str:
        for number, phrase in enumerate(scene.reactions, 1):
            self._model.react(phrase, say(f"demo.{scene.name}_script_{number}"))
        if not scene.contract:
            return await self._owner.start_thread(self._root / "shop", scene.title)
        folder = self._root / scene.name / "cart"
        make_cart(folder)
        return await self._owner.start_thread(folder, scene.title, sandbox="workspace-write")

    async def morning(self) -> None:
        with self._on_time("summary"):
            self._audience.narrate("morning")
            several = len(self._daemon.inboxes) > 1  # a plain reply would reach only the first
            self._send_for_them("summary --send" if several else "summary")
            await self._settle()
            await self._pause("look_around")

    @contextmanager
    def _on_time(self, scene: str) -> Iterator[None]:
        """A person's own commands can take a scene elsewhere, so for them the night goes on."""
        try:
            yield
        except TimeoutError:
            workers = self._daemon.bot.pager.workers.items()
            problems = {name: worker.problem for name, worker in workers if worker.problem}
            if problems or not self._audience.present:
                text = say("demo.stuck", scene=scene, problems=problems, tested=TESTED["codex"])
                raise CannotRun(text) from None
            self._audience.narrate("skipped")

    async def _reach(self, scene: Scene, watch: Watch) -> None:
        await _until(lambda: watch.turn)
        policy = self._engine.policy
        try:
            # Only for this scene: on a slow machine the others would stall too.
            if scene.page is PageKind.STALLED:
                self._engine.policy = replace(policy, stall=STALL)
                self._engine.advance_all()
            if scene.page:
                await _until(lambda: _paged(watch, scene.page) or _commanded(watch))
        finally:
            self._engine.policy = policy
        await self._settle()

    async def _have_sent(self, scene: Scene, watch: Watch, command: str) -> None:
        def done() -> bool:
            if scene.refused:
                return bool(journal.latest(watch.handle, ["refused"], 1))
            return _commanded(watch) or not _paged(watch, scene.page)

        journal = self._engine.store.journal
        await self._pause("your_turn", done, command=command, buttons=not scene.refused)
        if not done():
            self._send_for_them(command)
            await _until(done)
        if not scene.refused and watch.writes:
            with suppress(TimeoutError):
                outcome = PageKind.VERIFIED if scene.contract else PageKind.ENDED
                await _until(lambda: _paged(watch, outcome), AFTERMATH)
        await self._settle()

    async def _pause(
        self, hint: str, done: Callable[[], bool] = lambda: False, **facts: object
    ) -> None:
        audience = self._audience
        if audience.present and not done():
            audience.pressed_enter = False
            audience.narrate(hint, chat=self._chat.name, p=self._chat.command_prefix, **facts)
            await _until(lambda: audience.pressed_enter or done(), patience=None)

    def _send_for_them(self, command: str) -> None:
        print(say("demo.typed", command=command), end="\n\n", flush=True)
        self.send(command)

    async def _settle(self) -> None:
        parts = [*self._daemon.inboxes.values(), *self._daemon.bot.pager.workers.values()]
        await _until(lambda: all(part.idle.is_set() for part in parts))


def _paged(watch: Watch, kind: PageKind | None) -> bool:
    return any(page.cause.kind is kind and not page.outcome for page in watch.pages.values())


def _commanded(watch: Watch) -> bool:
    return any(write.caller.person for write in watch.writes)
