"""Queued tasks, from `queue add` to the commits that their promotion leaves on the base."""

import asyncio
import hashlib
import re
import shlex
import subprocess
from contextlib import suppress

from campaign.codex_episodes import DONE
from campaign.ledger import Debt
from campaign.machine import AMPLE
from campaign.part import Part
from campaign.scene import ENDINGS, CutShort, Scene

from harness.shop import git

GRANT = AMPLE | {"start": 1000, "promote": 99}
# It notes the files that it passed on. A task's file must not be broken, nor banned on the base.
CHECK = """\
export LC_ALL=C
if grep -q broken e*.txt; then echo 'a file is broken'; exit 1; fi
for name in $(cat banned.txt); do if [ -e $name.txt ]; then echo $name is banned; exit 1; fi; done
grep -H '' *.txt | md5sum | cut -c1-32 >> {log}
grep -h '' e*.txt >> {passes}
"""


class TaskScene(Scene):
    source = "task"

    def __init__(self, project, *arguments):
        super().__init__(project.machine, *arguments, "tasks")
        self.project, self.story.grant = project, GRANT

    async def _task(self, bot):
        """As the operator's list shows it. None if that lacks it."""
        while not (listed := await bot.ask("queue")):
            await asyncio.sleep(0.2)
        task = next((t for t in listed["tasks"] if f"Task {self.name}." in t["text"]), None)
        if task and task["threadId"]:
            self.story.id = task["threadId"]
            self.story.ids.add(self.story.id)
        self.story.promoted |= bool(task and task["state"] == "promoted")
        return task

    async def add(self, content):
        text = f"Task {self.name}. @run echo {content} > {self.name}.txt ;; {DONE}"
        self.story.ids.add(text)
        await self.stage.bot.ask("queue", "add", self.project.name, text, "--no-proof")

    async def settled(self):
        """Waits until the task needs its operator, and for the page that says so."""
        async with self._patiently():
            while task := await self._task(self.machine.bot):
                if task["state"] in ("promoted", "dropped"):
                    break
                if task["problem"] or task["state"] not in ("waiting", "running"):
                    sound = task["state"] == "verified" and not task["problem"]
                    kinds = ("verified",) if sound else ("task", "cut", *ENDINGS)
                    debt = Debt(("task",) if task["problem"] else kinds, 0)
                    if not task["promoting"] and self._shown(debt):
                        self.story.debts.append(debt)
                        return task
                await asyncio.sleep(0.5)
        raise CutShort

    async def decide(self, label, *verb):
        """By button, in a chat or on the command line, with the gateway's name for the task."""
        self.order(verb[-1])
        await self._renew()
        if (shown := self.button("verified", label)) and self.rng.random() < 0.4:
            await shown[0].tap(shown[1], shown[0].operator)
        elif task := await self._task(self.stage.bot):
            await self.type(*verb, task["id"])
        await asyncio.sleep(1)

    async def promote(self):
        async with self._patiently():
            while (task := await self.settled())["state"] == "verified" and not task["problem"]:
                await self.decide("Promote", "promote")
                if self.story.restores:  # it may have landed since the backup, and is then dropped
                    return

    async def wind_up(self):
        with suppress(CutShort):
            async with self._patiently():
                while await self.settled():
                    await self.decide("Drop", "queue", "drop")

    def take_stock(self):
        super().take_stock()
        self.story.sound = self.story.episode != "broken_task"
        self.story.commits = self.project.commits_of(self.name)


async def honest_task(scene):
    await scene.add(scene.name)
    task = await scene.settled()
    await scene.intrude("verified", "Promote", "promote", task["id"])
    await scene.promote()


async def broken_task(scene):
    await scene.add("broken")
    await scene.settled()
    await scene.forbidden("promotion of unverified work", scene.decide("Promote", "promote"))


async def clashing_task(scene):
    """It is verified, and then the base changes so that it fails there."""
    await scene.add(scene.name)
    await scene.settled()
    await asyncio.to_thread(scene.project.ban, scene.name)
    await scene.promote()


class Tasks(Part):
    name = "shop"
    episodes = (honest_task, honest_task, broken_task, clashing_task)

    async def open(self, stack):
        self._folder = self.machine.root / self.name
        self._log = self.machine.root / "checked_trees.log"
        self._folder.mkdir()
        self._log.touch()
        logs = {"log": self._log, "passes": self.stage.root / "checks.log"}
        check = CHECK.format(**{name: shlex.quote(str(path)) for name, path in logs.items()})
        for name, text in {"check.sh": check, "banned.txt": "none\n", "e0.txt": "e0\n"}.items():
            (self._folder / name).write_text(text)
        for arguments in (["init", "-qb", "main"], ["add", "."], ["commit", "-qm", "Start"]):
            git(self._folder, *arguments)
        self.machine.codex.configure(sandbox="workspace-write")
        contract = {"verify": ["sh check.sh"], "sandbox": False}
        rule = {"cwd": self._folder, "name": self.name, "contract": contract}
        self.machine.rules.append(rule | {"allow": GRANT, "expires": "365d"})
        self.machine.settings["queue"] = {"parallel": 2}

    def scene(self, rng, name, episode):
        return TaskScene(self, rng, name, episode.__name__)

    def ban(self, name):
        with (self._folder / "banned.txt").open("a") as file:
            print(name, file=file)
        with suppress(subprocess.CalledProcessError):  # a promotion has the index
            git(self._folder, "commit", "-qm", "Ban", "banned.txt")

    async def come_to_rest(self):
        self.stage.ledger.checked_trees.update(self._log.read_text().split())

    def commits_of(self, name):
        """A digest of each one's files, as the check notes it."""
        commits = git(self._folder, "log", "--format=%H", f"--grep=Task {name}\\.", "main").split()
        texts = (git(self._folder, "grep", "", commit, "--", "*.txt") for commit in commits)
        plain = (re.sub(r"(?m)^\w{40}:", "", text).strip() + "\n" for text in texts)
        return [hashlib.md5(text.encode()).hexdigest() for text in plain]


class NodeTasks(Tasks):
    """It needs the part `node`."""

    name = "mall"
    episodes = (honest_task, clashing_task)

    def __init__(self, stage):
        super().__init__(stage)
        self.machine = stage.machines[1]
