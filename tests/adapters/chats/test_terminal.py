"""With no chat configured, the terminal is the chat."""

import asyncio
import re
from contextlib import asynccontextmanager

from harness.waiting import eventually
from harness.world import PROGRAM


class Screen:
    def __init__(self, process, path):
        self._process, self._path, self._read = process, path, 0

    @property
    def text(self):
        return self._path.read_text(errors="replace")

    async def expect(self, pattern):
        """The first match in what has been printed since the last line was typed."""
        return await eventually(
            lambda: re.search(pattern, self.text[self._read :]), lambda: f"{pattern} in {self.text}"
        )

    def type(self, line):
        self._read = len(self.text)
        self._process.stdin.write(f"{line}\n".encode())


@asynccontextmanager
async def in_a_terminal(world, stdin=asyncio.subprocess.PIPE, **env):
    world.configure(telegram=None)
    await world.start_codex()
    path = world.root / "stdout"
    with path.open("wb") as out, world.log_file.open("wb") as log:
        world.process = await asyncio.create_subprocess_exec(
            PROGRAM, "run", env=world.env | env, stdin=stdin, stdout=out, stderr=log
        )
    await eventually(lambda: "pages go to terminal" in world.log(), world.log)
    yield Screen(world.process, path)
    assert await world.stop() == 0


async def test_pages_are_printed_and_commands_and_button_numbers_are_read(world):
    async with in_a_terminal(world) as screen:
        thread = await world.thread()
        await thread.prompt("@escalate touch first ;; @escalate touch second ;; @hang")
        approve = (await screen.expect(r"(?s)needs your approval.*first.*\[(\d+)\] Approve"))[1]

        screen.type(approve)
        await screen.expect("Approved by")
        await screen.expect("touch second")
        screen.type(approve)
        await screen.expect("IDEMPOTENCY_CONFLICT")
        screen.type("summary")
        await screen.expect("Waiting on you")
        screen.type("answer t1 deny")
        await screen.expect("(?s)Denied by.*Denied by")  # on its page, and in the summary
        assert screen.text.count("Waiting on you") == 1
        screen.type("\n99")
        await screen.expect("INVALID_ACTION")
        screen.type("/status")
        await screen.expect("1 thread watched")

    assert [path.name for path in thread.cwd.iterdir()] == ["first"]


async def test_a_page_reaches_an_ascii_terminal_with_no_input_and_cannot_drive_it(world):
    async with in_a_terminal(world, asyncio.subprocess.DEVNULL, PYTHONIOENCODING="ascii") as screen:
        thread = await world.thread()

        await thread.run("@say Done \x1b[2J 日本.")

        await screen.expect(re.escape(r"Done \x1b[2J \u65e5\u672c."))
    assert (screen.text.count("ended its turn"), "\x1b" in screen.text) == (1, False)
