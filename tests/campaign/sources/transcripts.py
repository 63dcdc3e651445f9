"""Claude Code and `codex exec` with no hooks, seen by their transcripts alone."""

import asyncio
import os
import shutil
import signal
from functools import partial

from campaign import codex_episodes as common
from campaign.sources.own_process import UNDER_CONTRACT
from campaign.sources.real_agents import RealPart, RealScene

from harness.programs import ClaudePrint, ClaudeTui, CodexExec

WORK = "@run sleep 1 ;; @run sleep 1.5"


async def _try_to_write(scene, *actions):
    for action in actions:
        words = action, scene.story.id, "user_request", f"{scene.name}-{action}"
        await scene.try_anyway("no way in", words)


async def ending(scene):
    await scene.begin(f"{WORK} ;; {common.DONE}")
    await _try_to_write(scene, "steer", "abort")
    await scene.conclude()
    await _try_to_write(scene, "continue")


async def question(scene):
    await scene.paged("ended", await scene.begin("@say Should I use Postgres or SQLite?"))
    await scene.try_anyway("no way in", ("answer", scene.story.id, "SQLite"))


async def failure(scene):
    await scene.paged("failed", await scene.begin("@http 400"))
    await _try_to_write(scene, "continue")


async def dialog(scene):
    asked = await scene.begin(f"@escalate echo first >> ran ;; {common.DONE}")
    asked.verb = "tool"  # a transcript shows only that a tool call waits for the keyboard
    await scene.paged("input", asked)
    await scene.try_anyway("no way in", ("answer", scene.story.id, "approve"))
    scene.crash()


class TranscriptScene(RealScene):
    source = "transcripts"

    async def launch(self, prompt):
        self.story.grant = {}  # whatever its rule allows
        self.stack.callback(lambda: [file.unlink() for file in self.files()])
        await super().launch(prompt)

    def files(self):
        patterns = ("codex/sessions/*/*/*", f"{self.name}/projects/*")
        return [f for p in patterns for f in self.part.root.glob(f"{p}/*{self.story.id}.jsonl")]

    def owed(self):
        """A crash leaves no record, and pages only once it has lasted as long as a stall."""
        return None if self.story.agent_died else super().owed()


class Transcripts(RealPart):
    name, scene_class = "transcripts", TranscriptScene
    programs = {  # noqa: RUF012
        **dict.fromkeys(
            (ending, question, failure, *UNDER_CONTRACT), (ClaudePrint, CodexExec, CodexExec)
        ),
        dialog: (ClaudeTui,),
    }

    async def open(self, stack):
        await super().open(stack)
        paths = [self.root / "*" / "sessions", self.root / "*" / "projects"]
        self.machine.settings["transcripts"] = {"paths": paths}

    def faults(self, rng):
        return {
            "transcripts: the agent is killed": partial(self.kill_an_agent, rng),
            "transcripts: the last line is torn": partial(self._tear, rng),
            "transcripts: a file is replaced by its copy": partial(self._replace, rng),
        }

    async def _tear(self, rng):
        """As if the agent had stalled in its last write. The bot may have read that whole."""
        scene = await self.victim(rng)
        if not (files := scene and scene.files()):
            return False
        running = scene.program.exit_code() is None
        with files[0].open("r+b", buffering=0) as file:
            try:
                if running:
                    scene.program.signal(signal.SIGSTOP)
                await asyncio.sleep(0.05)
                whole = file.read()
                last_line = whole.rfind(b"\n", 0, -1) + 1
                file.truncate(torn := rng.randint(last_line, max(last_line, len(whole) - 1)))
                await asyncio.sleep(rng.uniform(0.5, 2.5))
                os.pwrite(file.fileno(), whole[torn:], torn)
            finally:
                if running and scene in self.scenes:
                    scene.program.signal(signal.SIGCONT)
        return True

    async def _replace(self, rng):
        """As a program that synchronises folders does, once the agent has exited."""
        await asyncio.sleep(rng.uniform(0.2, 1))
        ended = [s for s in self.scenes if s.story.plays and s.program.exit_code() is not None]
        for file in (files := [file for scene in ended for file in scene.files()]):
            shutil.copy(file, self.root / "copy").replace(file)
        return bool(files)
