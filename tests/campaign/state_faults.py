"""What happens to a machine's state in mid-run: a restore, damage, and an upgrade."""

import asyncio
import io
import signal
import subprocess
import tarfile
import time
from pathlib import Path

from campaign.journal import read_journal

PAGES_GO_WITHIN = 30  # of their story's end, after which no backup has them still queued
PACKAGES = ("adapters", "bot", "supervisor", "templates")


def unpack_release(commit, root):
    """Returns a folder from which that commit's program can be imported."""
    command = ["git", "-C", Path(__file__).parents[2], "archive", commit, *PACKAGES]
    with tarfile.open(fileobj=io.BytesIO(subprocess.check_output(command))) as archive:
        archive.extractall(package := root / "release" / "threadwarden")
    (package / "__init__.py").touch()
    return package.parent


class StateFaults:
    def __init__(self, machine, rng):
        self._machine, self._stage, self._bot, self._rng = machine, machine.stage, machine.bot, rng
        self._state, self._backup = machine.bot.state_dir / "state.db", machine.root / "backup.db"

    def _require(self, holds, otherwise):
        if not holds:
            self._stage.ledger.mishaps.append(f"{self._machine.name}: {otherwise}")

    def _doubt(self):
        for chat in self._stage.chats:
            chat.doubt()

    async def upgrade(self):
        async with self._bot.stopped(self._rng.choice([signal.SIGTERM, signal.SIGKILL])):
            self._doubt()
            self._bot.release = None
            self._machine.configure()
        return True

    async def restore(self, meanwhile=None):
        self._backup.unlink(missing_ok=True)
        since = time.time() - PAGES_GO_WITHIN
        self._require(await self._bot.run("backup", self._backup) == 0, "`backup` failed")
        await asyncio.sleep(self._rng.uniform(0.5, 4))  # for the backup to miss something
        async with self._bot.stopped():
            self._doubt()
            ledger = self._stage.ledger
            ledger.replaced_journals.append((self._machine.name, read_journal(self._state)))
            if meanwhile:
                await meanwhile()
            self._require(await self._bot.run("restore", self._backup) == 0, "`restore` failed")
            for kept in self._state.parent.glob("replaced-*"):
                kept.unlink()
            self._machine.restores += 1
            for story in ledger.stories.values():
                known_here = self._machine.name in ("main", story.machine)
                story.restores += known_here and story.ended_at > since
        return True

    async def damage(self):
        return await self.restore(self._start_on_a_damaged_state)

    async def _start_on_a_damaged_state(self):
        whole = self._state.read_bytes()
        half = len(whole) // 2
        damaged = self._rng.choice(
            [b"", whole[:half], whole[:half] + self._rng.randbytes(half), bytes(100) + whole[100:]]
        )
        self._state.write_bytes(damaged)
        chats = self._stage.chats if self._machine is self._stage.main else ()
        before = [len(chat.messages) for chat in chats]

        code = await self._bot.run(self._bot.command)

        self._require(code == 2, f"it exited with {code} on a damaged state")
        self._require(self._state.read_bytes() == damaged, "it changed its damaged state")
        for chat, count in zip(chats, before, strict=True):
            said = [chat.view.text_of(record) for record in chat.messages[count:]]
            told = any("damaged" in text and "restore" in text for text in said)
            self._require(told, f"{chat.name} was not told of the damage")
