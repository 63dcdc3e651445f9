"""The person who watches the demo, if there is one."""

import asyncio
import os
import sys
import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ....templates.words import say

QUIT = ("q", "quit", "exit")


def _at_terminal() -> bool:
    try:
        return sys.stdout.isatty() and os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return False


class Audience:
    def __init__(self) -> None:
        self.present = _at_terminal()
        self.pressed_enter = False

    def narrate(self, name: str, /, **facts: object) -> None:
        lines = say(f"demo.{name}", **facts).splitlines()
        text = "\n".join(
            textwrap.fill(line, 78, initial_indent="# ", subsequent_indent="# ") for line in lines
        )
        coloured = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
        print(f"\x1b[36m{text}\x1b[0m" if coloured else text, end="\n\n", flush=True)

    @contextmanager
    def typing(self, command: Callable[[str], None], leave: Callable[[], None]) -> Iterator[None]:
        """A terminal hands over one line for each read."""

        def read() -> None:
            try:
                data = os.read(0, 65536)
            except OSError:
                data = b""
            line = data.decode(errors="replace").strip()
            if not data or line.lower() in QUIT:
                loop.remove_reader(0)
                leave()
            elif line:
                print()
                command(line)
            else:
                self.pressed_enter = True

        loop = asyncio.get_running_loop()
        if self.present:
            loop.add_reader(0, read)
        try:
            yield
        finally:
            loop.remove_reader(0)
