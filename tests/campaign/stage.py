"""Real Codex behind its tap, both chats and the bot, set up in one folder."""

import os
import shutil
import tempfile
import time
from contextlib import AsyncExitStack
from pathlib import Path

from campaign.bot_process import BotProcess
from campaign.chats import Slack, Telegram
from campaign.ledger import Ledger
from campaign.model import NotingModel
from campaign.tap import Tap

from harness.codex import ScriptedCodex, owner_of
from harness.world import CODEX, toml

AMPLE = dict.fromkeys(("steer", "abort", "answer", "continue"), 99)
GRANTS = {"plain": AMPLE, "contract": AMPLE, "meagre": {"continue": 1}}  # by folder
CONTRACT = {"verify": ["sh tests/check.sh"], "sandbox": False}


class Stage:
    def __init__(self, root, sabotage=(), codex_databases=()):
        self.root, self._sabotage, self._databases = root, sabotage, codex_databases
        self.ledger = Ledger({str(Telegram.operator), Slack.operator})
        self.owner = None  # while Codex is down
        self.codex_deaths = 0
        self.playing = []  # the stories under way
        self.waiting_for_calm = set()  # their names, while no further fault is to begin
        self.slept = 0  # the time that has passed for the world and not for the machine
        self._stack, self._keyboard = AsyncExitStack(), AsyncExitStack()

    async def __aenter__(self):
        async with AsyncExitStack() as stack:
            enter = stack.enter_async_context
            self.model = stack.enter_context(NotingModel(self.ledger))
            self.codex = ScriptedCodex(CODEX, self.root / "codex", self.model)
            self.codex.env |= {k: v for k, v in os.environ.items() if k.startswith("SSL_CERT_")}
            for database in self._databases:
                shutil.copy(database, self.codex.home)
            stack.push_async_callback(self.kill_codex)
            await self.start_codex()
            self.chats = [await enter(chat(self.ledger)) for chat in (Telegram, Slack)]
            for chat in self.chats:
                chat.clock = lambda: time.time() + self.slept
            short = Path(stack.enter_context(tempfile.TemporaryDirectory()))  # as a socket needs
            self.tap = await enter(Tap(short / "tap", self.codex, self.ledger))
            self.bot = await enter(
                BotProcess(self.root, self._configure(), self.ledger, self._sabotage)
            )
            await self.bot.attached()
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *error):
        await self._stack.aclose()

    def _configure(self):
        """Returns the bot's environment."""
        rules = [
            {"cwd": self.root / folder, "allow": allow, "expires": "365d"}
            | ({"contract": CONTRACT} if folder == "contract" else {})
            for folder, allow in GRANTS.items()
        ]
        settings = {
            "state_dir": self.root / "state",
            "timezone": "UTC",
            "paging": {"after": "0s"},
            "summary": {"at": []},
            "endpoints": [{"id": "local", "url": f"unix://{self.tap.socket}"}],
            "watch": rules,
        } | {chat.name: chat.view.config(excerpts=True) for chat in self.chats}
        config = self.root / "config.toml"
        config.write_text("".join(f"{key} = {toml(value)}\n" for key, value in settings.items()))
        env = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}
        for chat in self.chats:
            env |= chat.view.secrets()
        homes = {"CODEX_HOME": self.codex.home, "CLAUDE_CONFIG_DIR": self.root / "claude"}
        return env | {
            name: str(path) for name, path in (homes | {"THREADWARDEN_CONFIG": config}).items()
        }

    async def start_codex(self):
        await self.codex.start()
        self.owner = await self._keyboard.enter_async_context(owner_of(self.codex.endpoint))

    async def kill_codex(self):
        self.owner, self.codex_deaths = None, self.codex_deaths + 1
        for story in self.playing:
            story.codex_died = True
        await self.codex.kill()
        await self._keyboard.aclose()
