"""Turns a key or a typed line into a command that is bound to what was shown, and sends it."""

import json
from collections.abc import Callable
from functools import partial

from rich.text import Text
from textual.app import App
from textual.widget import AwaitMount

from ....supervisor.model.requests import APPROVE
from ....supervisor.model.verbs import Type, Verb
from ....templates.untrusted import label, redact
from ....templates.words import say
from ...commands.grammar import LONGEST_NOTE
from . import panes
from .client import Client, Down, Json, new_key
from .dialog import Choice, Dialog, Limit
from .diff import DiffScreen
from .widgets import BAD, FAINT, GOOD, Block, Field, phrase, plain

Identity = tuple[str, int]


def identity(card: Json) -> Identity:
    return card["id"], card["revision"]


def _approves(press: Json) -> bool:
    approving = (Verb.APPROVE_HANDOFF, Verb.APPROVE_FOR_THREAD, Verb.ACCEPT, Verb.PROMOTE)
    return press["verb"] in approving or press["text"] == APPROVE


class Orders:
    def __init__(self, app: App, client: Client, report: Callable[[Text], None]) -> None:
        self._app, self._client, self._report = app, client, report
        self.pressed: set[Identity] = set()
        self._fields: dict[Identity | str, Field] = {}  # by page, or by thread for a note

    def _field(self, subject: Identity | str, hint: str) -> Field:
        """Makes a field that starts with what was typed for its subject and not sent."""
        last = self._fields.get(subject)
        self._fields[subject] = Field(hint, last.value if last else "")
        return self._fields[subject]

    def open_page(
        self, row: Json, cards: list[Json], stands: Callable[[Json], bool], index: int = 0
    ) -> AwaitMount:
        card = cards[index]
        form = card["form"]

        def press(offer: Json, text: str | None = None) -> None:
            self.pressed.add(identity(card))
            order = offer | {"key": new_key(), "text": text or offer["text"]}
            self._send("press", order, identity(card))

        typed = partial(press, form["press"]) if form else None

        def choice(name: str, offer: Json) -> Choice:
            if typed and offer["key"] == form["replaces"]:  # it takes the field's text along
                return Choice(name, typed)
            return Choice(name, lambda _: press(offer), _approves(offer))

        choices = [choice(each["label"], each["press"]) for each in card["choices"]]
        if card.get("diff"):
            name = say("pages.button", name=Verb.DIFF)
            choices.append(Choice(name, lambda _: self.open_diff(row, card["id"])))
        choices += [choice(each["label"], each["press"]) for each in card["aids"]]
        if len(cards) > 1:
            name = say("tui.next_page", number=index + 1, total=len(cards))
            following = (index + 1) % len(cards)
            choices.append(Choice(name, lambda _: self.open_page(row, cards, stands, following)))
        dialog = Dialog(
            panes.page(row, card),
            choices,
            field=form and self._field(identity(card), say("tui.field_hint", hint=form["hint"])),
            limit=form and Limit(**form["limit"]),
            typed=typed,
            stands=partial(stands, card),
        )
        dialog.call_later(dialog.check)
        return self._app.push_screen(dialog)

    def open_diff(self, row: Json, page: str | None = None) -> AwaitMount:
        return self._app.push_screen(DiffScreen(self._client, row, page))

    def pick_reason(
        self, verb: Verb, row: Json, notes: bool, stands: Callable[[], bool], rest: str = ""
    ) -> AwaitMount:
        def send(reason: str, note: str) -> None:
            line = f"{verb} {row['handle']} {reason} {f'-- {note}' if note else rest}"
            self.type(line, row, row["handle"] if note else None)

        title = say("replies.pick_reason", verb=verb, handle=row["handle"])
        blocks = [Block(plain(title, "bold")), panes.heading(row), Block(plain(verb.help, FAINT))]
        choices = [Choice(reason, partial(send, reason)) for reason in verb.reasons]
        noted = notes and verb.takes(Type.NOTE) and not rest
        field = self._field(row["handle"], say("tui.note_hint")) if noted else None
        limit = Limit("note", LONGEST_NOTE)
        dialog = Dialog(blocks, choices, field=field, limit=limit, stands=stands, menu=True)
        return self._app.push_screen(dialog)

    def type(self, line: str, row: Json | None, subject: str | None = None) -> None:
        shown = {row["handle"]: row["turn"]} if row else {}
        self._send("type", {"line": line, "key": new_key(), "shown": shown}, subject)

    def _send(self, how: str, order: Json, subject: Identity | str | None) -> None:
        """`subject` names the field whose text is sent."""
        self._report(phrase("sending", FAINT))
        self._app.run_worker(self._carry_out(how, order, subject))

    async def _carry_out(self, how: str, order: Json, subject: Identity | str | None) -> None:
        what = order.get("line") or f"{order['verb']} {order['thread']} {order['text']}"
        about = Block(plain(f":{redact(what)}", FAINT))
        try:
            result = await self._client.ask(how, json.dumps(order))
        except Down as down:
            title = phrase("unknown" if down.asked else "not_sent", BAD)
            self._tell([Block(title), about, Block(plain(str(down)))])
            return
        message = result["message"]
        if subject and "error" not in result:
            self._fields.pop(subject, None)
        if error := result.get("error"):
            title = plain(say("refusals.title", code=error["code"]), BAD)
            # The same key and binding: a refusal has used neither.
            renew = Choice(
                say("pages.button", name=Verb.RENEW),
                lambda _: self._send(how, order | {"renew": True}, subject),
            )
            offers = [renew] if result["renewable"] else []
            self._tell([Block(title), about, Block(plain(message))], offers)
        elif how == "press" or "nonce" in result or ("\n" not in message and result.get("ok")):
            sent = f"{label(order['text'])} · " if order.get("text") else ""
            self._report(plain(sent + message.partition("\n")[0], GOOD))  # the log has the rest
        else:
            self._tell([about, *panes.sections(result)])

    def _tell(self, blocks: list[Block], choices: list[Choice] | None = None) -> None:
        self._report(Text())
        self._app.push_screen(Dialog(blocks, choices or ()))
