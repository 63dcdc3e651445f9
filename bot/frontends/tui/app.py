"""The Textual app and its main screen: the threads, and what is known of the selected one."""

import asyncio
import json
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual import events, on
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Vertical
from textual.screen import Screen
from textual.widgets import Static

from ....supervisor.model.verbs import Type, Verb
from ....templates.words import say
from . import panes
from .client import Client, Down, Json, new_key
from .dialog import Dialog
from .orders import Identity, Orders, identity
from .palette import Palette
from .threads import Threads
from .widgets import (
    ALERT,
    BAD,
    FAINT,
    GOOD,
    KEY,
    SCROLLING,
    Block,
    Document,
    Field,
    bindings,
    keys,
    phrase,
    plain,
)

RETRY = 0.5
SILENCE = 20  # several heartbeats
BRIEFLY = 3  # keys wait meanwhile
TABS = ("now", "why", "log", "summary")


def _other_names(row: Json) -> list[str]:
    return [name.lower() for name in (row["id"], row["task"]) if name]


class Tui(App[None]):
    """The app, in the terminal's own colours."""

    TITLE = "Threadwarden"
    CSS_PATH = "tui.tcss"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS = [Binding("ctrl+c", "quit", priority=True)]  # noqa: RUF012

    def __init__(self, state_dir: Path) -> None:
        super().__init__(ansi_color=True)  # without it, NO_COLOR gives black on black
        self._client = Client(state_dir)
        self.theme, self.animation_level = "ansi-dark", "none"

    def get_default_screen(self) -> "Home":
        return Home(self._client)

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.Paste) and isinstance(self.focused, Field):
            if isinstance(event, events.Paste):
                return self.focused.take(event.text)
            if event.is_printable and event.character:
                return self.focused.take(event.character)
        if isinstance(event, events.Key) and event.key == "enter" and self._too_early(event):
            return None
        return await super().on_event(event)

    def _too_early(self, key: events.Key) -> bool:
        """Goes by when the key was pressed, since a busy machine may handle it much later."""
        return isinstance(self.screen, Dialog) and key.time < self.screen.ready_since


class Home(Screen[None]):
    AUTO_FOCUS = "Threads"
    HORIZONTAL_BREAKPOINTS: list[tuple[int, str]] | None = [(0, "narrow"), (150, "wide")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = bindings(
        {
            **SCROLLING,
            "tab,shift+tab": "other_pane",
            "n": "next_waiting",
            "enter": "open",
            "s": "write('steer')",
            "c": "write('continue')",
            "x": "write('abort')",
            "d": "diff",
            "slash": "filter",
            "escape": "unfilter",
            "colon": "palette",
            "question_mark": "help",
            "q": "app.quit",
            **{str(number): f"tab('{tab}')" for number, tab in enumerate(TABS, 1)},
        }
    )

    def __init__(self, client: Client) -> None:
        super().__init__()
        self.threads, self.document = Threads(), Document()
        self._client, self._orders = client, Orders(self.app, client, self._report)
        self._head, self._trouble, self._tabs = Static(), Static(id="trouble"), Static(id="tabs")
        self._result, self._keys = Static(id="result"), Static(classes="keys")
        self._filter = Field(say("tui.filter_hint"))
        self._tab, self._down = TABS[0], False
        self._summary: list[Block] = []
        self._handle: str | None = None  # the thread that the next three are about
        self.detail: Json | None = None
        self._first: Identity | None = None  # the page that Enter has stood for
        self._replaced = False
        self._stale = asyncio.Event()

    def compose(self) -> ComposeResult:
        yield self._head
        yield self._trouble
        yield self._filter
        with Container(id="panes"):
            yield self.threads
            with Vertical(id="detail"):
                yield self._tabs
                yield self.document
        yield self._result
        yield self._keys

    def on_mount(self) -> None:
        self._filter.display = self._trouble.display = self._result.display = False
        self._draw()
        self.run_worker(self._follow())
        self.run_worker(self._keep_detail())

    # ---- following the daemon ----

    async def _follow(self) -> None:
        cursor = ""
        while True:
            try:
                update = await self._client.ask("follow", cursor, within=SILENCE)
            except Down as down:
                self._set_link(False, phrase("down", BAD, why=down, saw=bool(self.threads.rows)))
                cursor = ""
                await asyncio.sleep(RETRY)
                continue
            cursor = update["cursor"]
            self.threads.take(update)
            self._set_link(True, plain(update["conditions"], ALERT))
            if update["whole"] or self._handle in update["rows"]:
                self._stale.set()

    def _set_link(self, live: bool, trouble: Text) -> None:
        if live or not self._down or trouble != self._trouble.content:
            self.threads.live, self._down = live, not live
            self._trouble.display = bool(trouble)
            if trouble != self._trouble.content:
                self._trouble.update(trouble)
            self.threads.refresh()
            self._draw_head()
            self._check_dialogs()

    async def _keep_detail(self) -> None:
        while await self._stale.wait():
            self._stale.clear()
            await self._fetch(SILENCE)

    async def _fetch(self, within: float) -> None:
        if (handle := self._handle) is None:
            return
        with suppress(Down):  # `_follow` says so, and asks again once the daemon is back
            detail = await self._client.ask("thread", handle, within=within)
            if handle != self._handle:
                return
            self.detail = detail
            if detail["pages"]:
                before, self._first = self._first, identity(detail["pages"][0])
                self._replaced |= before not in (None, self._first, *self._orders.pressed)
            self._draw()
            self._check_dialogs()

    async def _fetch_summary(self) -> None:
        typed = {"line": Verb.SUMMARY, "key": new_key()}
        try:
            self._summary = panes.sections(await self._client.ask("type", json.dumps(typed)))
        except Down as down:
            self._summary = [Block(plain(str(down), BAD))]
        self._draw()

    def _check_dialogs(self) -> None:
        for screen in self.app.screen_stack:
            if isinstance(screen, Dialog):
                screen.check()
                screen.set_down(self._down)

    @on(Threads.Moved)
    def _notice_selection(self) -> None:
        row = self.threads.selected
        if (handle := row["handle"] if row else None) != self._handle:
            self._handle, self.detail, self._first, self._replaced = handle, None, None, False
            self._stale.set()
            self._draw(from_top=self._tab != "summary")
        self._draw_head()

    # ---- drawing ----

    def _draw_head(self) -> None:
        threads = self.threads
        waiting = sum(1 for row in threads.rows.values() if row["waits"])
        parts = [Text(" Threadwarden", "bold")]
        if not (threads.live or self._down):
            parts.append(phrase("connecting", FAINT))
        if threads.live:
            parts += [
                phrase("waiting", ALERT if waiting else GOOD, total=waiting),
                phrase("threads", total=len(threads.rows), listed=len(threads.order)),
            ]
        if len(threads.order) > threads.size.height > 0:
            parts.append(phrase("position", FAINT, number=threads.index + 1))
        if (head := Text(" · ").join(parts)) != self._head.content:
            self._head.update(head, layout=False)

    def _draw(self, from_top: bool = False) -> None:
        self._draw_head()
        tabs = [
            Text.assemble(
                (f"{number} ", KEY),
                phrase("tab", "bold underline" if tab == self._tab else FAINT, tab=tab),
            )
            for number, tab in enumerate(TABS, 1)
        ]
        tabs.append(keys("pane_key", reading=self.focused is self.document))
        self._tabs.update(Text("   ").join(tabs), layout=False)
        self._keys.update(keys("keys", filtering=self.focused is self._filter), layout=False)
        self.document.show(self._blocks(), from_top)

    def _blocks(self) -> list[Block]:
        row, detail = self.threads.selected, self.detail
        if self._tab == "summary":
            return self._summary
        if row is None:
            return []
        if detail is None or row["handle"] != self._handle:
            return [panes.heading(row)]
        if self._tab == "now":
            return panes.now(row, detail, self._replaced)
        empty = "journal.no_pages" if self._tab == "why" else "journal.no_actions"
        return panes.history(row, detail[self._tab], say(empty))

    def _report(self, line: Text) -> None:
        self._result.display = bool(line)
        self._result.update(line)
        self._stale.set()  # a refusal changes no thread, but its log

    # ---- keys ----

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        while_typing = ("move", "open", "unfilter", "other_pane")
        return self.focused is not self._filter or action in while_typing

    def _focus_on(self, widget: Threads | Document | Field) -> None:
        self.threads.filter(self._filter.value)
        self._result.display = False
        self._filter.display = widget is self._filter or bool(self._filter.value)
        self.set_focus(widget)
        self._draw()

    def action_move(self, lines: int) -> None:
        (self.document if self.focused is self.document else self.threads).move(lines)
        self._result.display = False

    def action_page(self, pages: int) -> None:
        self.action_move(pages * max(1, (self.focused or self.threads).size.height - 1))

    def action_other_pane(self) -> None:
        self._focus_on(self.document if self.focused is self.threads else self.threads)

    def action_next_waiting(self) -> None:
        found = self.threads.next_waiting()
        self._report(Text() if found else phrase("waiting", FAINT, total=0))
        self.action_tab("now")

    def action_tab(self, tab: str) -> None:
        self._tab = tab
        if tab == "summary":
            self.run_worker(self._fetch_summary(), group="summary", exclusive=True)
        self._stale.set()
        self._draw(from_top=True)

    def action_filter(self) -> None:
        self._focus_on(self._filter)

    def action_unfilter(self) -> None:
        self._filter.value = ""
        self._focus_on(self.threads)

    def on_input_changed(self) -> None:
        self.threads.filter(self._filter.value)

    async def action_help(self) -> None:
        pairs = [line.split(" | ") for line in say("tui.help").splitlines()]
        width = max(len(names) for names, _ in pairs) + 2
        blocks = [Block(plain(does), plain(names.ljust(width), KEY)) for names, does in pairs]
        await self.app.push_screen(Dialog(blocks))

    async def _loaded(self) -> Json | None:
        self._notice_selection()
        if self.detail is None:
            await self._fetch(BRIEFLY)
        return self.detail

    async def action_open(self) -> None:
        if self.focused is self._filter:
            self._focus_on(self.threads)
            return
        row, detail = self.threads.selected, await self._loaded()
        if not (row and detail and detail["pages"]):
            self._report(plain(say("replies.nothing_to_show", handle=self._handle), FAINT))
        elif self._replaced:  # this Enter may have been meant for the page before
            self._replaced = False
            self.action_tab("now")
        else:
            await self._orders.open_page(row, detail["pages"], self._still_open)
            self._check_dialogs()

    def _still_open(self, card: Json) -> bool:
        return identity(card) in map(identity, self.detail["pages"] if self.detail else ())

    def _same_turn(self, row: Json) -> bool:
        return self.threads.rows.get(row["handle"], row)["turn"] == row["turn"]

    async def action_diff(self) -> None:
        row, detail = self.threads.selected, await self._loaded()
        if row:
            pages = (card["id"] for card in detail["pages"] if card.get("diff")) if detail else ()
            await self._orders.open_diff(row, next(iter(pages), None))

    async def action_write(self, verb: str) -> None:
        if row := self.threads.selected:
            await self._pick_reason(verb, row)

    async def _pick_reason(self, verb: str, row: Json, rest: str = "") -> None:
        detail = await self._loaded()
        notes, stands = bool(detail and detail["notes"]), partial(self._same_turn, row)
        await self._orders.pick_reason(Verb(verb), row, notes, stands, rest)
        self._check_dialogs()

    async def action_palette(self) -> None:
        self._notice_selection()
        await self.app.push_screen(Palette(self._handle, partial(self._typed, self.threads.rows)))

    async def _typed(self, rows: dict[str, Json], line: str) -> None:
        """Carries out a typed line. `rows` are the threads as they were when the typing began."""
        verb, length = Verb.of(line.lstrip(":").split()[:2])
        name, rest = [*line.split(maxsplit=length + 1)[length:], "", ""][:2]
        name = name.lower()
        row = rows.get(name) or next((r for r in rows.values() if name in _other_names(r)), None)
        if verb is Verb.DIFF and row and not rest:
            await self._orders.open_diff(row)
            return
        paged = verb and verb.decides_a_page
        unreasoned = verb and verb.takes(Type.REASON) and rest[:2] in ("", "--")
        if not (verb and row and row["handle"] in self.threads.rows and (paged or unreasoned)):
            self._orders.type(line, row)
            return
        self.threads.select(row["handle"])
        await (self.action_open() if paged else self._pick_reason(verb, row, rest))
