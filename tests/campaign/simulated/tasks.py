"""What the queue needs of git, without git."""

import asyncio
from pathlib import Path

from campaign.simulated.ledger import Landing
from campaign.simulated.machine import PROCESS

from threadwarden.bot.queue import worktrees


class Repository:
    """A commit is its message, and the base is the ledger's list of landings."""

    root = Path("/simulated/shop")

    def __init__(self, night):
        self._night, self._process, self._landed = night, PROCESS.get(), night.ledger.landings

    async def tip(self, branch):
        return f"base-{len(self._landed)}" if branch == "main" else None

    async def current_branch(self):
        return "main"

    async def commit(self, tree, parent, message):
        return message

    async def promoted_as(self, key, base, since):
        return next((each.commit for each in self._landed if key in each.commit), None)

    async def advance(self, base, tip, commit):
        self._process.may_die("before a promotion")
        if tip != await self.tip(base):
            return False
        self._landed.append(Landing(self._night.elapsed(), commit.split()[0], commit))
        self._night.note("landed", repr(commit))
        self._process.may_die("after a promotion")
        return True

    async def _takes_a_moment(self, *_, **__):
        await asyncio.sleep(0.1)

    add_worktree = remove_worktree = set_branch = delete_branch = require_room = _takes_a_moment
    reset = switch = apply = with_markers = tree_with = staged_tree = _takes_a_moment


class Worktrees(worktrees.Worktrees):
    def __init__(self, night, verifier):
        super().__init__(Path("/simulated/worktrees"), verifier, {})
        self._repository = Repository(night)

    def repository(self, folder):
        return self._repository

    def paths(self, task, folder, for_promotion=False):
        top = Path(f"/simulated/worktrees/{task.id}{'-base' * for_promotion}/{task.text}")
        return top, str(top)

    def is_there(self, watch):
        return bool(watch.task.worktree)

    async def set_up(self, project, cwd):
        await asyncio.sleep(5)
