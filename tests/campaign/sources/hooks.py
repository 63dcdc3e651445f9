"""Claude Code and `codex exec`, seen through the installed hooks."""

import asyncio
import json
import re
import shlex
from contextlib import suppress
from dataclasses import replace
from functools import partial

import psutil
from campaign import codex_episodes as common
from campaign.ledger import Frame
from campaign.sources.own_process import NONCE, UNDER_CONTRACT
from campaign.sources.real_agents import RealPart, RealScene

from threadwarden.bot.setup.hooks import installing
from threadwarden.bot.setup.hooks.agents import agents

from harness.programs import ClaudePrint, ClaudeTui, CodexExec, trust_hooks

# Copies what a hook tells its agent. The hook stays the agent's own child.
TAP = 'exec {} > >(tee -pa "$HEARD") 2> >(tee -pa "$HEARD" >&2)'
STEPS = " ;; ".join(f"@run sleep 1.{number}" for number in range(8))  # a hook between each two
_DECISION = re.compile(r'"decision": (\{"behavior".*?\}\})|"continue": false')


async def ending(scene):
    await scene.begin(f"@run true ;; {common.DONE}")


async def headless_failure(scene):
    await scene.paged("failed", await scene.begin("@http 400"))


async def input_request(scene):
    asked = await scene.begin(f"@ask Keep the old API? ;; {common.DONE}")
    await scene.paged("input", asked)
    await scene.insist(lambda: scene.answer("input", asked, "Yes"))


async def steer(scene):
    await scene.begin(f"{STEPS} ;; {common.DONE}")
    await scene.intrude("stalled", "Abort", "abort", scene.story.id, "explicit_abort")
    await scene.insist(lambda: scene.command("steer"), lambda: scene.frames() or scene.at_rest)


async def abort(scene):
    await scene.begin(f"{STEPS} ;; {common.DONE}")
    words = await scene.insist(
        lambda: scene.command("abort"), lambda: scene.frames() or scene.at_rest
    )
    await scene.try_anyway("repeated key", words)


class HookScene(RealScene):
    source = "hooks"

    @property
    def _heard(self):
        return self.part.root / f"{self.name}.heard"

    def env(self):
        self._heard.touch()
        patience = self.rng.choice([{}, *[{"THREADWARDEN_HOOK_PATIENCE": "10"}] * 2])
        return {"HEARD": str(self._heard)} | patience

    def frames(self):
        heard, thread = self._heard.read_text(), self.story.id
        frames = [
            Frame("turn/steer" if kind == "steer" else "turn/start", thread, f"tw-{nonce}")
            for kind, nonce in NONCE.findall(heard)
        ]
        for answer in _DECISION.findall(heard):
            stops = not answer or '"interrupt": true' in answer
            frames.append(Frame("turn/interrupt" if stops else "answer", thread))
        return frames

    def waiting_hooks(self):
        """Those that have told the bot of their event."""
        hooks = []
        with suppress(psutil.Error):
            for child in psutil.Process(self.program.pid).children():
                if "threadwarden_hook" in " ".join(child.cmdline()):
                    hooks += [child] if child.net_connections("unix") else []
        return hooks


class Hooks(RealPart):
    name, scene_class = "hooks", HookScene
    programs = {  # noqa: RUF012
        **dict.fromkeys((common.approvals, input_request, common.question), (ClaudeTui,)),
        **dict.fromkeys((common.failure, common.redelivery), (ClaudeTui,)),
        **dict.fromkeys((steer, *UNDER_CONTRACT), (ClaudeTui, ClaudePrint, CodexExec, CodexExec)),
        **dict.fromkeys((ending, headless_failure), (ClaudePrint, CodexExec, CodexExec)),
        abort: (ClaudeTui, ClaudePrint),
    }

    async def open(self, stack):
        await super().open(stack)
        self._install(agents()[1], self.codex.home)
        await trust_hooks(self.codex)

    def prepare_claude(self, home):
        self._install(agents()[0], home)

    def _install(self, agent, home):
        agent = replace(agent, path=home / agent.path.name)
        installing.install(agent, self.machine.bot.state_dir)
        settings = json.loads(agent.path.read_text())
        for groups in settings["hooks"].values():
            for hook in (hook for group in groups for hook in group["hooks"]):
                hook["command"] = f"exec bash -c {shlex.quote(TAP.format(hook['command']))}"
        agent.path.write_text(json.dumps(settings))

    def faults(self, rng):
        return self.kills_around_a_write(rng) | {
            "hooks: the agent is killed": partial(self.kill_an_agent, rng),
            "hooks: a waiting hook hangs": partial(self._hold_up, rng, psutil.Process.resume),
            "hooks: a waiting hook hangs, and is killed": partial(
                self._hold_up, rng, psutil.Process.kill
            ),
        }

    async def _hold_up(self, rng, then):
        """For long enough that a decision may be sent to it meanwhile."""
        scene = await self.victim(rng)
        if not (hooks := scene and scene.waiting_hooks()):
            return False
        with suppress(psutil.NoSuchProcess):
            (hook := rng.choice(hooks)).suspend()
            try:
                await asyncio.sleep(rng.uniform(0.5, 3))
            finally:
                then(hook)
            return True
        return False
