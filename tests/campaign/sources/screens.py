"""The toy agent in the panes of a real tmux, seen by its screen."""

import asyncio
import json
import os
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
from harness.waiting import eventually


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
    source = "screens"
    interrupted = False

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self._folder, self._reactions = self.part.root / self.name, {}
        self._folder.mkdir()
        self._seen_at_work, self._frames = False, []

    def react(self, phrase, *scripts):
        for script in scripts[:1]:  # the toy plays the same one each time
            self._reactions[phrase] = script.replace("@escalate", "@confirm")
        (self._folder / "reactions").write_text(json.dumps(self._reactions))

    async def launch(self, prompt):
        tmux, (task, _, script) = self.part.tmux, prompt.partition(". ")
        self.react(task, script)
        heard, played = (self.stack.enter_context(self._log(name)) for name in ("heard", "played"))
        self.stack.callback(self._read, heard, played)
        self.stack.callback(asyncio.create_task(self._keep_reading(heard, played)).cancel)
        self.stack.callback(tmux, "kill-session", "-t", f"={self.name}")
        place = ("-s", self.name, "-x", "100", "-y", "40", "-c", self.cwd)
        toy = (sys.executable, "-SI", STANDINS / "toy_agent.py", self._folder)
        async with self.part.server:
            started = partial(tmux, "new-session", "-dPF", "#{pane_pid}", *place, *toy)
            self.pid = int(await eventually(started))  # a server that is exiting refuses
            await eventually(lambda: "Toy agent" in self.tmux("capture-pane", "-p"), patience=120)
            pane = Pane("", "", self.pid, None)
            self.story.id = find_agent(pane, Source.TMUX, ["toy_agent"]).thread_id
        await asyncio.sleep(self.rng.uniform(0, 1.5))  # the bot may have seen it idle, or not
        self.tmux("send-keys", "-l", f"{task}\r")

    def tmux(self, command, *arguments):
        return self.part.tmux(command, "-t", f"={self.name}:", *arguments)

    def _log(self, name):
        return (self._folder / name).open("a+")

    async def _keep_reading(self, *logs):
        while True:
            self._read(*logs)
            await asyncio.sleep(0.03)

    def _read(self, heard, played):
        story, frames = self.story, self._frames
        for verb, text, at in map(json.loads, played.readlines()):
            story.plays.append(Play(verb.replace("confirm", "escalate"), text, at))
        for text in map(json.loads, heard.readlines()):
            for kind, nonce in (marks := NONCE.findall(text)):
                story.nonces[nonce] += 1
                method = "turn/steer" if kind == "steer" else "turn/start"
                frames.append(Frame(method, story.id, f"tw-{nonce}"))
            if text == "interrupt":
                self.interrupted = True
                frames.append(Frame("turn/interrupt", story.id))
            elif text == "SQLite":  # a person's answer is typed as it is
                frames.append(Frame("answer", story.id))
            elif not marks and text != f"Task {self.name}":
                frames.append(Frame("answer" if text in ("y", "n") else f"typed {text}", story.id))

    def frames(self):
        return self._frames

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


class Screens(ProcessPart):
    name, scene_class = "screens", ScreenScene
    episodes = (
        *(common.approvals, common.question, common.redelivery, common.meagre_grant),
        *(ending, steer, abort, *UNDER_CONTRACT),
    )

    async def open(self, stack):
        self._socket = Path(stack.enter_context(tempfile.TemporaryDirectory()), "tmux")
        stack.callback(self.tmux, "kill-server")
        await super().open(stack)
        self.server = asyncio.Lock()  # held while a pane is opened
        table = {"socket": self._socket, "programs": ["toy_agent"], "silence": "1s"}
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
