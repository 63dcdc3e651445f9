"""One machine: real Codex behind its tap, and the bot or a node."""

import os
import shutil
import tempfile
from contextlib import AsyncExitStack
from pathlib import Path

from campaign.bot_process import BotProcess
from campaign.tap import Tap

from harness.codex import ScriptedCodex, owner_of
from harness.world import CODEX, toml

AMPLE = dict.fromkeys(("steer", "abort", "answer", "continue"), 99)
GRANTS = {"plain": AMPLE, "contract": AMPLE, "meagre": {"continue": 1}}  # by folder
CONTRACT = {"verify": ["sh tests/check.sh"], "sandbox": False}


class Machine:
    def __init__(self, stage, name, command):
        self.stage, self.name, self.root = stage, name, stage.root / name
        self.root.mkdir()
        self.config_file = self.root / "config.toml"
        self.owner = None  # while Codex is down
        self.codex_deaths = self.restores = 0
        self.playing = []  # the stories under way
        self.clock_error = 0
        self.rules = [
            {"cwd": self.root / folder, "allow": allow, "expires": "365d"}
            | ({"contract": CONTRACT} if folder == "contract" else {})
            for folder, allow in GRANTS.items()
        ]
        self.settings = {"state_dir": self.root / "state", "paging": {"after": "0s"}}
        self.env = {key: value for key, value in os.environ.items() if "proxy" not in key.lower()}
        self.env |= {
            "CODEX_HOME": str(self.root / "codex"),
            "CLAUDE_CONFIG_DIR": str(self.root / "claude"),
            "THREADWARDEN_CONFIG": str(self.config_file),
        }
        self.bot = BotProcess(self.root, command, self.env, stage.ledger, stage.plan.sabotage)
        self._keyboard = AsyncExitStack()

    async def open(self, stack):
        self.codex = ScriptedCodex(CODEX, self.root / "codex", self.stage.model)
        self.codex.env |= {k: v for k, v in os.environ.items() if k.startswith("SSL_CERT_")}
        for database in self.stage.codex_databases:
            shutil.copy(database, self.codex.home)
        stack.push_async_callback(self.kill_codex)
        await self.start_codex()
        short = Path(stack.enter_context(tempfile.TemporaryDirectory()))  # as a socket needs
        self.tap = await stack.enter_async_context(
            Tap(short / "tap", self.codex, self.stage.ledger)
        )
        self.settings["endpoints"] = [{"id": "local", "url": f"unix://{self.tap.socket}"}]

    def configure(self):
        settings = self.settings | {"watch": self.rules}
        if self.bot.release:  # which knows neither projects nor a pinned message
            settings["watch"] = [rule for rule in self.rules if "name" not in rule]
            settings.pop("queue", None)
            for name in settings.keys() & self.stage.ledger.chats:
                settings[name] = {k: v for k, v in settings[name].items() if k != "pin"}
        lines = (f"{key} = {toml(value)}\n" for key, value in settings.items())
        self.config_file.write_text("".join(lines))

    def set_clock(self):
        self.bot.set_clock(self.stage.slept + self.clock_error)

    async def start_codex(self):
        await self.codex.start()
        self.owner = await self._keyboard.enter_async_context(owner_of(self.codex.endpoint))

    async def kill_codex(self):
        self.owner, self.codex_deaths = None, self.codex_deaths + 1
        for story in self.playing:
            story.agent_died |= story.source in ("codex", "task")  # the others run by themselves
        await self.codex.kill()
        await self._keyboard.aclose()
