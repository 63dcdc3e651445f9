"""The bot as its own process, with `after = "0s"` and `keep = "7d"`.

It follows a stand-in for Codex's app-server through the real adapter, and pages the Telegram
stand-in.
"""

import asyncio
import os
import signal
import sqlite3
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, closing
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from app_server import AppServer, Thread

from threadwarden.adapters.agents.codex.endpoint import default_socket
from threadwarden.adapters.control_socket import ask_daemon

from harness.world import toml
from standins.fake_telegram import OPERATOR, FakeTelegram

AT_ONCE = 50  # threads
OVERVIEW = " running · "  # in the pinned message, which goes on being edited
IN_A_LIFE = 5  # transitions
PAGING = 4  # one thread in so many, since a flood of pages is paced to a few messages a second
_TODAY = "SELECT max(json_extract(value, '$[#-1][0]')) FROM meta WHERE key = 'history_marks'"


async def until(condition: Callable[[], object], pause: float = 0.002) -> None:
    async with asyncio.timeout(120):
        while not condition():
            await asyncio.sleep(pause)


@dataclass
class Bench:
    root: Path
    codex: AppServer
    chat: FakeTelegram
    bot: asyncio.subprocess.Process

    def number(self, query: str) -> int:
        with closing(sqlite3.connect(f"file:{self.root}/state/state.db?mode=ro", uri=True)) as db:
            return db.execute(query).fetchone()[0]

    def thread(self, name: str) -> Thread:
        return Thread(self.codex, self.root / "shop", name)

    async def ask(self, *words: str) -> None:
        reply = await asyncio.to_thread(ask_daemon, self.root / "state", list(words))
        if not reply or reply["exit"]:
            raise SystemExit(f"{words[0]} failed: {reply}")

    async def all_sent(self) -> None:
        unsent = "SELECT count(*) FROM outbox WHERE shown < revision"
        await until(lambda: not self.number(unsent), pause=0.02)


@asynccontextmanager
async def bench(excerpts: bool, **rule: object) -> AsyncIterator[Bench]:
    async with AsyncExitStack() as stack:
        root, codex = Path(stack.enter_context(tempfile.TemporaryDirectory())), AppServer()
        chat = await stack.enter_async_context(FakeTelegram(flood=False))
        await stack.enter_async_context(codex.listening(default_socket(root / "codex")))
        api_url = chat.base_url.removesuffix("/bot")
        settings = {
            "state_dir": root / "state",
            "telegram": {"chat_id": OPERATOR, "excerpts": excerpts, "api_url": api_url},
            "paging": {"after": "0s", "stall": "1h"},
            "history": {"keep": "7d"},
            "watch": [{"cwd": root / "shop", "allow": {"answer": 20, "continue": 10}} | rule],
        }
        config, log = root / "config.toml", root / "bot.log"
        config.write_text("".join(f"{key} = {toml(value)}\n" for key, value in settings.items()))
        env = {"CODEX_HOME": str(root / "codex"), "TELEGRAM_BOT_TOKEN": chat.token}
        bot = await asyncio.create_subprocess_exec(
            *(sys.executable, Path(__file__).with_name("hurried.py"), "run"),
            env=os.environ | env | {"THREADWARDEN_CONFIG": str(config)},
            stdin=asyncio.subprocess.DEVNULL,
            stderr=stack.enter_context(log.open("wb")),
        )
        try:
            await until(lambda: "gateway:local: attached" in log.read_text(), pause=0.1)
            yield Bench(root, codex, chat, bot)
        finally:
            if bot.returncode is None:
                bot.terminate()
            if await bot.wait() or "Traceback" in log.read_text():
                raise SystemExit(log.read_text())


async def approval(on: Bench, thread: Thread) -> float:
    """A request is paged and answered, and its page edited. Returns the page's delay."""
    messages, asked_at = on.chat.messages, time.time()

    def pages() -> list[dict]:  # the pinned overview is among the messages too
        return [message for message in messages if "git push" in message["text"]]

    await thread.ask(f"git push origin fix-{on.codex.transitions}")  # a repeat would be a loop
    await until(pages)
    (page,) = pages()
    await thread.answer_at_keyboard()
    await until(lambda: page["edits"])
    messages.remove(page)
    return page["at"] - asked_at


async def one_day(on: Bench, threads: int) -> None:
    async def live(number: int) -> None:
        thread = on.thread(f"run-{number}")
        await thread.begin_turn()
        if number % PAGING == 0:
            await thread.ask("git push origin fix-cart")
            await thread.answer_at_keyboard()
            await thread.end_turn()
        else:
            await thread.end_turn("interrupted")
            await thread.begin_turn()
            await thread.end_turn("interrupted")
        await thread.unload()

    today = on.number(_TODAY)
    on.bot.send_signal(signal.SIGUSR1)
    await until(lambda: on.number(_TODAY) != today, pause=0.02)  # yesterday's pruning is over
    for first in range(0, threads, AT_ONCE):
        await asyncio.gather(*map(live, range(first, min(threads, first + AT_ONCE))))
    await on.all_sent()
    pages = [
        message["text"]
        for message in on.chat.messages
        if OVERVIEW not in message["text"] and "Summary" not in message["text"]
    ]
    told, due = sum(page.count("ended its turn") for page in pages), len(range(0, threads, PAGING))
    if told != due:
        raise SystemExit(f"{told} endings were paged, not {due}")
    on.chat.messages[:] = [message for message in on.chat.messages if OVERVIEW in message["text"]]
    on.chat.calls.clear()
