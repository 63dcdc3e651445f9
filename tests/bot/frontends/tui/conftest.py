import asyncio
from contextlib import asynccontextmanager

import pytest

from harness.waiting import PATIENCE, eventually


class Desk:
    """The TUI under Textual's pilot, as a client of the world's daemon."""

    def __init__(self, app):
        self.app, self.home = app, app.screen

    def screen(self):
        screen = self.app.screen
        strips = screen._compositor.render_strips()
        return "\n".join(strip.text for strip in strips)

    async def shows(self, *phrases):
        await eventually(lambda: all(p in self.screen() for p in phrases), self.screen)

    async def press(self, *keys):
        """In one burst, as from a fast typist: the pilot's own `press` waits after each."""
        from textual import events
        from textual.keys import _character_to_key

        for key in keys:
            name, character = (_character_to_key(key), key) if len(key) == 1 else (key, None)
            self.app.post_message(events.Key(name, character))
        handled = asyncio.Event()
        self.app.call_later(handled.set)
        await asyncio.wait_for(handled.wait(), PATIENCE)

    async def paste(self, text):
        from textual import events

        self.app.post_message(events.Paste(text))
        await self.press()

    async def open(self, *phrases):
        await self.press("enter")
        await self.shows("Enter send", *phrases)

    async def command(self, line):
        await self.press(":", *line, "enter")

    @property
    def selected(self):
        return self.home.threads.selected["handle"]


@pytest.fixture
def desk(world):
    from threadwarden.bot.frontends.tui.app import Tui

    @asynccontextmanager
    async def opened():
        app = Tui(world.state_dir)
        async with app.run_test(size=(80, 24)):
            yield Desk(app)

    return opened
