"""The terminal as a chat: pages on standard output, commands and button numbers on input."""

import asyncio
import getpass
import itertools
import logging
import os
import secrets
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress

from ..messages import JUST_NOW, Card, Incoming, Outgoing
from ..problems import Problem
from . import Accept, Chat, NotSent, Report

log = logging.getLogger(__name__)

LONGEST_LINE = 100_000


def plain(card: Card, bold: bool = False) -> str:
    return "\n".join(
        f"\x1b[1m{section.text}\x1b[0m"
        if bold and section.style == "title"
        else section.marked("  │ ")
        for section in card.sections
    )


def local_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return f"uid {os.getuid()}"


class Terminal(Chat):
    name = "terminal"
    excerpts = True
    command_prefix = ""

    def __init__(self, input_fd: int | None = 0) -> None:
        self.operators = frozenset({local_user()})
        self._output, self._input_fd = sys.stdout, input_fd
        self._numbers = itertools.count(1)
        self._buttons: dict[str, str] = {}
        self._summary = "", Card(())

    async def listen(self, accept: Accept, report: Report) -> None:
        loop, self._lines = asyncio.get_running_loop(), asyncio.Queue[str]()
        if self._input_fd is not None:
            # In a background job, reading the terminal then fails rather than stopping the bot.
            signal.signal(signal.SIGTTIN, signal.SIG_IGN)
            arguments = (
                self._input_fd,
                lambda line: loop.call_soon_threadsafe(self._lines.put_nowait, line),
            )
            threading.Thread(target=_read_lines, args=arguments, daemon=True).start()
            self._input_fd = None  # that thread serves every later call too
        while True:
            if line := (await self._lines.get()).strip():
                accept(self.typed(line))

    def typed(self, line: str) -> Incoming:
        user, button = local_user(), self._buttons.get(line)
        return Incoming(secrets.token_hex(8), user, user, JUST_NOW, "" if button else line, button)

    async def post(self, message: Outgoing) -> str:
        self._print(message.card)
        if any(section.page for section in message.card.sections):
            self._summary = message.key, message.card
        return message.key

    async def edit(self, ref: str, card: Card, mentions: Sequence[str] = ()) -> None:
        if any(section.page for section in card.sections):
            self._print_changes(ref, card)
            return
        unquoted = tuple(section for section in card.sections if section.style != "quote")
        self._print(Card(unquoted) if card.closed else card)

    def _print_changes(self, ref: str, summary: Card) -> None:
        """Prints only the entries of the latest summary that have changed."""
        if ref == self._summary[0]:
            before, self._summary = self._summary[1], (ref, summary)
            pages = {each.page for each in summary.sections if each not in before.sections}
            if sections := tuple(each for each in summary.sections if each.page in pages):
                rows = tuple(row for row in summary.buttons if row[0].page in pages)
                self._print(Card(sections, rows))

    def _print(self, card: Card) -> None:
        lines = [plain(card, bold=self._output.isatty())]
        for row in card.buttons:
            numbered = {str(next(self._numbers)): button for button in row}
            self._buttons |= {number: button.key for number, button in numbered.items()}
            lines.append("  ".join(f"[{number}] {b.label}" for number, b in numbered.items()))
        encoding = self._output.encoding or "utf-8"
        text = "\n".join(lines).encode(encoding, "backslashreplace").decode(encoding)
        try:
            print(text, end="\n\n", file=self._output, flush=True)
        except OSError as error:
            raise NotSent(Problem("terminal_closed")) from error


def _read_lines(fd: int, deliver: Callable[[str], object]) -> None:
    # Unbuffered, since a daemon thread that holds a buffer's lock aborts the interpreter's exit.
    with suppress(OSError, RuntimeError), open(fd, "rb", buffering=0, closefd=False) as stream:
        while line := stream.readline(LONGEST_LINE + 1):
            if len(line) > LONGEST_LINE:  # its rest must not be taken for a command
                log.error(
                    "A line of input is over the limit of %d bytes; no more is read", LONGEST_LINE
                )
                return
            deliver(line.decode(errors="replace"))
