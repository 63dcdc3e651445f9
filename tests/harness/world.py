"""Real Codex, the chat stand-ins and the bot. Closing it fails on any unexpected page or write."""

import asyncio
import json
import os
import shutil
import signal
import sys
import time
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from threadwarden.adapters.agents import AgentUnavailable
from threadwarden.adapters.agents.installed import TESTED
from threadwarden.bot.cli import client
from threadwarden.bot.config.load import load_config
from threadwarden.bot.daemon import wiring
from threadwarden.bot.engine.clock import Clock

from harness.chats import LarkView, SlackView, TelegramView
from harness.codex import ScriptedCodex, owner_of
from harness.threads import Thread
from harness.waiting import eventually
from standins.fake_lark import FakeLark
from standins.fake_slack import FakeSlack
from standins.fake_telegram import FakeTelegram
from standins.responses_api import ScriptedModel

PROGRAM = Path(sys.executable).with_name("threadwarden")
CODEX_VERSION = os.environ.get("CODEX_VERSION", TESTED["codex"][0])
CODEX = Path(sys.prefix, f"codex-{CODEX_VERSION}", "codex").resolve()  # `make` installs it
LULL = 0.15  # for what should not happen, to show itself
EVERYTHING = {"steer": 5, "abort": 3, "answer": 20, "continue": 10, "approve-handoff": 3}


class SkippingClock(Clock):
    skipped = 0

    def now(self):
        return time.time() + self.skipped


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f'"{key}" = {toml(item)}' for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(toml, value)) + "]"
    return json.dumps(str(value) if isinstance(value, Path) else value)


class World:
    def __init__(self, root, codex_databases=()):
        self.root, self.project = root, root / "code" / "shop"
        self.config_file, self.state_dir = root / "config" / "config.toml", root / "state"
        self.log_file = root / "bot.log"
        self.clock = SkippingClock()
        self.chats = []
        self.lark = None  # until a test asks for it
        self.daemon = self.process = self.owner = None
        self._stack, self._bot, self._keyboard = (AsyncExitStack() for _ in range(3))
        self._expected_writes, self._expected_sent = set(), set()
        self._codex_databases = codex_databases

    async def __aenter__(self):
        self.project.mkdir(parents=True)
        self.config_file.parent.mkdir()
        self.model = self._stack.enter_context(ScriptedModel())
        self.codex = ScriptedCodex(CODEX, self.root / "codex", self.model)
        self.codex.env |= {k: v for k, v in os.environ.items() if k.startswith("SSL_CERT_")}
        self._stack.push_async_callback(self.kill_codex)
        enter = self._stack.enter_async_context
        self.telegram = TelegramView(await enter(FakeTelegram(flood=False)))
        self.slack = SlackView(await enter(FakeSlack(flood=False, retry_delays=(0, 0.5, 1, 2, 4))))
        self.telegram.fake.clock = self.slack.fake.clock = self.clock.now
        self._stack.push_async_callback(self.stop)
        return self

    async def __aexit__(self, *error):
        await self._stack.aclose()

    # ---- setting up ----

    async def chat(self, name):
        if name == "lark" and not self.lark:
            fake = FakeLark(flood=False, retry_delays=(0, 0.5, 1, 2, 4))
            self.lark = LarkView(await self._stack.enter_async_context(fake))
            self.lark.fake.clock = self.clock.now
            self._stack.push_async_callback(self.stop)  # the bot goes before its chat
        return getattr(self, name)

    def configure(self, *chats, allow=EVERYTHING, excerpts=True, rule=None, paging=None, **more):
        self.chats = list(chats or [self.telegram])
        settings = {
            "state_dir": self.state_dir,
            "timezone": "UTC",
            "paging": {"after": "0s"} | (paging or {}),
            "summary": {"at": []},
            "watch": [{"cwd": self.project, "allow": allow} | (rule or {})],
        }
        settings |= {chat.name: chat.config(excerpts) for chat in self.chats} | more
        lines = [f"{key} = {toml(value)}\n" for key, value in settings.items() if value is not None]
        self.config_file.write_text("".join(lines))
        secrets = {**self.telegram.secrets(), **self.slack.secrets()}
        secrets |= self.lark.secrets() if self.lark else {}
        text = "".join(f"{name}={value}\n" for name, value in secrets.items())
        self.config_file.with_name(".env").write_text(text)

    async def start(self, *chats, process=False, **settings):
        """Codex and the bot. With `process`, the bot is the real program, on the real clock."""
        self.configure(*chats, **settings)
        if self.codex.process is None:
            await self.start_codex()
        await self.start_bot(process=process)

    async def start_codex(self):
        if not any(self.codex.home.glob("*.sqlite")):
            for database in self._codex_databases:
                shutil.copy(database, self.codex.home)
        await self.codex.start()
        self.owner = await self._keyboard.enter_async_context(owner_of(self.codex.endpoint))

    async def kill_codex(self):
        await self.codex.kill()
        await self._keyboard.aclose()

    @property
    def env(self):
        ours = {"CODEX_HOME": str(self.codex.home), "THREADWARDEN_CONFIG": str(self.config_file)}
        return os.environ | ours | {"PATH": f"{CODEX.parent}{os.pathsep}{os.environ['PATH']}"}

    @property
    def bot_runs(self):
        return bool(self.daemon or self.process)

    async def start_bot(self, process=False, attached=True):
        if process:
            with self.log_file.open("ab") as log:
                self.process = await asyncio.create_subprocess_exec(
                    PROGRAM,
                    "run",
                    env=self.env,
                    stdin=asyncio.subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                )
        else:
            running = wiring.running(load_config(str(self.config_file)), clock=self.clock)
            self.daemon = await self._bot.enter_async_context(running)

        async def ready():
            status = await self.ask("status")
            listening = all(chat.listening() for chat in self.chats)
            return status["running"] and listening and (status["connected"] or not attached)

        await eventually(lambda: (self.state_dir / "control.sock").exists(), self.log)
        await eventually(ready, self.log)

    async def stop(self, how=signal.SIGTERM):
        """Returns the process's exit code."""
        await self._bot.aclose()
        process, self.daemon, self.process = self.process, None, None
        if process and process.returncode is None:
            process.send_signal(how)
        return process and await process.wait()

    async def all_recorded(self):
        """A chat has a message before the bot knows so, and a kill between the two repeats it."""

        async def recorded():
            return not any(channel["queued"] for channel in (await self.ask("status"))["channels"])

        await eventually(recorded, self.log)

    async def kill(self):
        await self.stop(signal.SIGKILL)

    def log(self):
        return self.log_file.read_text() if self.log_file.exists() else ""

    # ---- acting ----

    async def thread(self, name="fix-login", cwd=None, watched=True, **params):
        cwd = cwd or self.project
        thread = Thread(self, await self.owner.start_thread(cwd, name, **params), cwd)
        if watched and self.bot_runs:
            await thread.expect_status(title=name)
        return thread

    def add_skill(self, name="careful-tests", description="Run the narrowest test first."):
        folder = self.codex.home / "skills" / name
        folder.mkdir(parents=True)
        head = f"---\nname: {name}\ndescription: {description}\n---\n"
        (folder / "SKILL.md").write_text(f"{head}The body of {name}.\n")

    async def cli(self, *arguments, stdin=None):
        """The installed program."""
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(
            PROGRAM, *arguments, env=self.env, stdin=pipe, stdout=pipe, stderr=pipe
        )
        out, err = await asyncio.wait_for(process.communicate((stdin or "").encode()), 90)
        return Result(process.returncode, out.decode(), err.decode())

    async def ask(self, *words):
        """A command's JSON, as the program gets it, without starting a process."""
        return (await asyncio.to_thread(client.request, list(words), str(self.config_file)))["data"]

    async def advance(self, seconds=0, minutes=0, hours=0):
        await self.settle()
        self.clock.skipped += seconds + 60 * minutes + 3600 * hours
        self.clock.notice_jump()
        await self.settle()

    async def settle(self):
        """Wait until the bot has nothing left to do."""
        await asyncio.sleep(LULL if self.daemon else 0.5)
        if self.daemon:
            await self.caught_up()
            parts = [*self.daemon.inboxes.values(), *self.daemon.bot.pager.workers.values()]
            await eventually(lambda: all(part.idle.is_set() for part in parts), lambda: "settling")

    async def caught_up(self):
        """Wait until the bot has heard all that Codex has told the owner, on another connection."""
        for host in list(self.daemon.bot.links.values()):
            if session := getattr(host.agent, "_session", None):
                with suppress(AgentUnavailable):  # the reply queues behind every earlier event
                    await session.rpc.call("thread/loaded/list")
                for follower in list(session._followers.values()):
                    await follower.settled()

    # ---- what the model was sent ----

    def _writes(self):
        """Each message of the bot's that the model has seen, and how often in one conversation."""
        counts = {}
        for request in list(self.model.requests):
            messages = [item for item in request["input"] if item.get("role") == "user"]
            texts = [part.get("text", "") for item in messages for part in item["content"]]
            for text in texts:
                if text.startswith("[Threadwarden"):
                    counts[text] = max(counts.get(text, 0), texts.count(text))
        return counts

    async def expect_write(self, *phrases):
        def found():
            fresh = (text for text in self._writes() if text not in self._expected_writes)
            return next((text for text in fresh if all(p in text for p in phrases)), None)

        text = await eventually(found, lambda: f"{phrases} among {list(self._writes())}")
        self._expected_writes.add(text)
        return text

    async def expect_sent(self, action, handle="t1", delivery=None):
        """Wait for one more write of this kind in the log, since a press gets no receipt."""

        async def found():
            entries = (await self.ask("log", handle))["entries"]
            sent = [
                e["id"]
                for e in entries
                if (e["event"], e.get("action")) == ("intervention", action)
            ]
            fates = {e["id"]: e["delivery"] for e in entries if e["event"] == "delivery"}
            fresh = (each for each in sent if each in fates and each not in self._expected_sent)
            return next((each for each in fresh if delivery in (None, fates[each])), None)

        self._expected_sent.add(await eventually(found, lambda: f"{action} {handle} {delivery}"))

    async def expect_delivered(self, handle="t1"):
        """Wait until the thread's latest write is proven to have arrived."""

        async def delivered():
            entries = (await self.ask("log", handle))["entries"]
            return [e.get("delivery") for e in entries if "id" in e][-1:] == ["delivered"]

        await eventually(delivered, lambda: "delivery")

    async def expect_model_saw(self, phrase):
        await eventually(
            lambda: phrase in json.dumps(self.model.requests[-1]["input"]), lambda: phrase
        )

    async def expect_silence(self):
        await self.settle()
        assert self.telegram.unexpected + self.slack.unexpected == []
        assert not self.lark or self.lark.unexpected == []
        assert self._writes() == dict.fromkeys(self._expected_writes, 1)
