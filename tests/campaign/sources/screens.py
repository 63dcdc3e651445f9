"""Agents in the panes of a real tmux, seen by their screens: a toy, and Codex's own TUI."""

import asyncio
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path

from campaign import codex_episodes as common
from campaign.ledger import Frame, Play
from campaign.sources.own_process import NONCE, UNDER_CONTRACT, ProcessPart, ProcessScene

from threadwarden.adapters.agents.screens.backend import Pane
from threadwarden.adapters.agents.screens.processes import find_agent
from threadwarden.supervisor.model.enums import Source

from harness import STANDINS
from harness.codex import ScriptedCodex
from harness.programs import CodexTui
from harness.waiting import eventually
from harness.world import CODEX

PROGRAMS = ["toy_agent", "codex"]
# What is typed with no nonce. A person's answer goes as it is.
TYPED = {"interrupt": "turn/interrupt"} | dict.fromkeys(("y", "n", "SQLite"), "answer")


async def ending(scene):
    await scene.begin(common.DONE)


async def steer(scene):
    await scene.begin("@hang")
    await scene.seen_running()
    await scene.intrude("stalled", "Abort", "abort", scene.story.id, "explicit_abort")
    await scene.insist(lambda: scene.command("steer"), lambda: scene.at_rest)


async def abort(scene):
    await scene.begin("@hang")
    await scene.seen_running()
    words = await scene.insist(lambda: scene.command("abort"), lambda: scene.interrupted)
    await scene.try_anyway("repeated key", words)


class ScreenScene(ProcessScene):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self._folder = self.temporary(self.part.root / self.name)
        self._folder.mkdir()
        self._seen_at_work, self._frames = False, []

    async def _open_pane(self, *command):
        tmux, place = self.part.tmux, ("-s", self.name, "-x", "100", "-y", "40", "-c", self.cwd)
        self.stack.callback(tmux, "kill-session", "-t", f"={self.name}")
        async with self.part.server:
            started = partial(tmux, "new-session", "-dPF", "#{pane_pid}", *place, *command)
            self.pid = int(await eventually(started))  # a server that is exiting refuses
            found = partial(find_agent, Pane("", "", self.pid, None), Source.TMUX, PROGRAMS)
            self.story.id = (await eventually(found)).thread_id

    def tmux(self, command, *arguments):
        return self.part.tmux(command, "-t", f"={self.name}:", *arguments)

    def _follow(self, name, note):
        """Notes each line of JSON that the agent adds to this file."""
        file = self.stack.enter_context((self._folder / name).open("a+"))

        def read():
            for line in file.readlines():
                note(json.loads(line))

        async def keep_reading():
            while True:
                read()
                await asyncio.sleep(0.03)

        self.stack.callback(read)
        self.stack.callback(asyncio.create_task(keep_reading()).cancel)

    def _note_input(self, text):
        thread = self.story.id
        for kind, nonce in (marks := NONCE.findall(text)):
            method = "turn/steer" if kind == "steer" else "turn/start"
            self._frames.append(Frame(method, thread, f"tw-{nonce}"))
        if not (marks or text.startswith(f"Task {self.name}")):
            method = TYPED.get(text.strip(), f"typed {text!r}")
            self._frames.append(Frame(method, thread))

    def frames(self):
        return self._frames

    @property
    def interrupted(self):
        return any(frame.method == "turn/interrupt" for frame in self._frames)

    async def seen_running(self):
        await super().seen_running()
        self._seen_at_work = True

    def owed(self):
        """A screen that is gone shows nothing, so only a turn that the bot knew of is missed."""
        knew = self._seen_at_work and not self.story.restores
        return super().owed() if not self.story.agent_died or (knew and not self.at_rest) else None

    def kill(self):
        with suppress(ProcessLookupError):
            os.kill(self.pid, signal.SIGKILL)


class ToyScreen(ScreenScene):
    source = "screens, toy"

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self._reactions = {}

    def react(self, phrase, *scripts):
        for script in scripts[:1]:  # the toy plays the same one each time
            self._reactions[phrase] = script.replace("@escalate", "@confirm")
        (self._folder / "reactions").write_text(json.dumps(self._reactions))

    async def launch(self, prompt):
        task, _, script = prompt.partition(". ")
        self.react(task, script)
        self._follow("heard", self._note_input)
        self._follow("played", self._note_step)
        await self._open_pane(sys.executable, "-SI", STANDINS / "toy_agent.py", self._folder)
        await self.until(lambda: "Toy agent" in self.tmux("capture-pane", "-p"))
        await asyncio.sleep(self.rng.uniform(0, 1.5))  # the bot may have seen it idle, or not
        self.tmux("send-keys", "-l", f"{task}\r")

    def _note_step(self, step):
        verb, text, at = step
        self.story.plays.append(Play(verb.replace("confirm", "escalate"), text, at))


class CodexScreen(ScreenScene):
    source = "screens, CodexTui"

    async def launch(self, prompt):
        codex = ScriptedCodex(CODEX, self._folder, self.stage.model)
        for database in self.stage.codex_databases:
            shutil.copy(database, codex.home)
        self._follow("history.jsonl", lambda entry: self._note_input(entry["text"]))
        tui = CodexTui(codex, self.cwd, {"TERM": "xterm-256color", "LANG": "C.UTF-8"})
        env = (f"{key}={value}" for key, value in (self.machine.codex.env | tui.env).items())
        await self._open_pane("env", "-i", *env, *tui.command(), "--", prompt)


class Screens(ProcessPart):
    name = "screens"
    episodes = (
        *(common.approvals, common.question, common.redelivery, common.meagre_grant),
        *(ending, steer, abort, common.failure, *UNDER_CONTRACT),
    )
    on_a_real_tui = (common.approvals, common.question, common.redelivery)  # every other time

    def scene(self, rng, name, episode):
        real = episode is common.failure or (episode in self.on_a_real_tui and rng.random() < 0.5)
        return (CodexScreen if real else ToyScreen)(self, rng, name, episode)

    async def open(self, stack):
        self._socket = Path(stack.enter_context(tempfile.TemporaryDirectory()), "tmux")
        stack.callback(self.tmux, "kill-server")
        await super().open(stack)
        self.server = asyncio.Lock()  # held while a pane is opened
        table = {"socket": self._socket, "programs": PROGRAMS, "silence": "1s"}
        self.machine.settings["tmux"] = table

    def tmux(self, *arguments):
        command = ["tmux", "-u", "-f", os.devnull, "-S", self._socket, *arguments]
        return subprocess.run(command, capture_output=True, text=True).stdout

    def faults(self, rng):
        return self.kills_around_a_write(rng) | {
            "screens: the agent is killed": partial(self.kill_an_agent, rng),
            "screens: tmux's server is gone": partial(self._kill_server, rng),
            "screens: a window is resized": partial(self._resize, rng),
            "screens: a pane is in copy mode": partial(self._copy_mode, rng),
        }

    async def _kill_server(self, rng):
        await asyncio.sleep(rng.uniform(5, 15))
        async with self.server:
            for scene in (victims := [scene for scene in self.scenes if scene.story.id]):
                scene.story.agent_died = True
            self.tmux("kill-server")
        return bool(victims)

    async def _resize(self, rng):
        if scene := await self.victim(rng):
            scene.tmux("resize-window", "-x", str(rng.randint(60, 140)))
        return bool(scene)

    async def _copy_mode(self, rng):
        if scene := await self.victim(rng):
            scene.tmux("copy-mode")
            await asyncio.sleep(rng.uniform(0.5, 2))
            scene.tmux("send-keys", "-X", "cancel")
        return bool(scene)
