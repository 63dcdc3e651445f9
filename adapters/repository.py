"""A project's git repository: its tasks' worktrees, their commits, and the base branch.

Git runs with the user's settings, but without hooks: those may lie where an agent can write.
"""

import asyncio
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from ..supervisor.model.task import Obstacle, Obstructed
from ..templates.untrusted import safe

TIMEOUT = 300
TRAILER = "Threadwarden-Task"
_SETTINGS = (f"core.hooksPath={os.devnull}", "core.fsmonitor=false", "submodule.recurse=false")
_SETTINGS += ("rerere.enabled=false", "gc.auto=0", "maintenance.auto=false")
_FALLBACK_IDENTITY = ("-c", "user.name=Threadwarden", "-c", "user.email=threadwarden@localhost")
_UNDER_WAY = {
    "rebase-merge": "a rebase",
    "rebase-apply": "a rebase",
    "MERGE_HEAD": "a merge",
    "CHERRY_PICK_HEAD": "a cherry-pick",
    "REVERT_HEAD": "a revert",
}
# While these run HEAD is detached, and only these files name the branch.
_DETACHING = {
    "rebase-merge/head-name": "a rebase",
    "rebase-apply/head-name": "a rebase",
    "BISECT_START": "a bisect",
}
_OF_ONE_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
_PULL_REQUEST = re.compile(r"https?://\S+")


class Repository:
    def __init__(self, root: Path, env: Mapping[str, str]) -> None:
        self.root = root
        self._env = {name: value for name, value in env.items() if name not in _OF_ONE_REPOSITORY}
        self._env |= {"GIT_TERMINAL_PROMPT": "0", "GH_PROMPT_DISABLED": "1", "LC_ALL": "C"}

    async def _run(
        self, *argv: str, cwd: Path | None = None, stdin: str = "", env: Mapping[str, str] = {}
    ) -> str:
        """Runs to its end even if we are cancelled or killed, so that git leaves no lock."""

        def run() -> subprocess.CompletedProcess[bytes]:
            return subprocess.run(
                argv,
                cwd=cwd or self.root,
                input=os.fsencode(stdin),
                env={**self._env, **env},
                capture_output=True,
                timeout=TIMEOUT,
                start_new_session=True,
            )

        running = asyncio.ensure_future(asyncio.to_thread(run))
        try:
            done = await asyncio.shield(running)
        except asyncio.CancelledError:
            await asyncio.gather(running, return_exceptions=True)
            raise
        except (OSError, subprocess.TimeoutExpired) as error:
            raise Obstructed(Obstacle.GIT_FAILED, safe(str(error))) from None
        if done.returncode:
            raise Obstructed(Obstacle.GIT_FAILED, safe(os.fsdecode(done.stderr).strip())[-1500:])
        return os.fsdecode(done.stdout).removesuffix("\n")

    async def _git(
        self, *args: str, cwd: Path | None = None, stdin: str = "", env: Mapping[str, str] = {}
    ) -> str:
        settings = (word for setting in _SETTINGS for word in ("-c", setting))
        return await self._run("git", *settings, *args, cwd=cwd, stdin=stdin, env=env)

    async def _ask(self, *args: str, cwd: Path | None = None) -> str | None:
        """For a question to which git says no by failing."""
        with suppress(Obstructed):
            return await self._git(*args, cwd=cwd)
        return None

    # ---- branches and worktrees ----

    async def current_branch(self) -> str | None:
        head = await self._ask("symbolic-ref", "--quiet", "HEAD")
        return head and head.removeprefix("refs/heads/")

    async def tip(self, branch: str) -> str | None:
        return await self._ask("show-ref", "--verify", "--hash", f"refs/heads/{branch}")

    async def set_branch(self, branch: str, commit: str) -> None:
        await self._git("update-ref", f"refs/heads/{branch}", commit)

    async def delete_branch(self, branch: str) -> None:
        await self._ask("branch", "--delete", "--force", "--", branch)

    async def add_worktree(self, path: Path, commit: str, branch: str | None = None) -> None:
        """Replaces whatever an earlier try has left there."""
        await self.remove_worktree(path)
        head = ("-B", branch) if branch else ("--detach",)
        await self._git("worktree", "add", "--force", "--force", *head, str(path), commit)

    async def switch(self, worktree: Path, branch: str) -> None:
        await self._git("checkout", "--quiet", "--force", branch, "--", cwd=worktree)

    async def remove_worktree(self, path: Path) -> None:
        """`git worktree prune` would also forget the user's own, if their disk is away."""
        await asyncio.to_thread(shutil.rmtree, path, ignore_errors=True)
        await self._ask("worktree", "remove", "--force", "--force", str(path))
        with suppress(OSError):
            path.parent.rmdir()

    # ---- commits ----

    async def tree_with(
        self, start: str, worktree: Path, changed: Collection[str], deleted: Collection[str]
    ) -> str:
        """The tree of `start`, with these files as they are in the worktree."""
        entries = (await self._git("ls-tree", "-r", "-d", "--full-tree", "-z", start)).split("\0")
        submodules = tuple(e.partition("\t")[2] + "/" for e in entries if e.startswith("160000"))
        if inside := [path for path in (*changed, *deleted) if path.startswith(submodules)]:
            raise Obstructed(Obstacle.IN_SUBMODULE, safe("\n".join(inside[:20])))
        git_dir = await self._git("rev-parse", "--absolute-git-dir")
        with tempfile.TemporaryDirectory(dir=worktree.parent) as folder:
            env = {"GIT_DIR": git_dir, "GIT_WORK_TREE": str(worktree)}
            env["GIT_INDEX_FILE"] = f"{folder}/index"
            await self._git("read-tree", start, cwd=worktree, env=env)
            for option, paths in (("--force-remove", deleted), ("--add", changed)):
                if listed := "".join(f"{path}\0" for path in paths):
                    update = ("update-index", option, "--replace", "-z", "--stdin")
                    await self._git(*update, cwd=worktree, stdin=listed, env=env)
            return await self._git("write-tree", cwd=worktree, env=env)

    async def commit(self, tree: str, parent: str, message: str) -> str:
        """Returns the parent itself if nothing has changed."""
        if tree == await self._git("rev-parse", f"{parent}^{{tree}}"):
            return parent
        identity = () if await self._ask("var", "GIT_COMMITTER_IDENT") else _FALLBACK_IDENTITY
        signs = await self._ask("config", "--type=bool", "commit.gpgSign") == "true"
        sign = ["--gpg-sign"] * signs
        return await self._git(*identity, "commit-tree", *sign, "-p", parent, tree, stdin=message)

    async def apply(self, worktree: Path, commit: str) -> list[str]:
        """Applies a commit's change to a worktree. Returns the files that conflict."""
        try:
            await self._git(*_FALLBACK_IDENTITY, "cherry-pick", "--no-commit", commit, cwd=worktree)
        except Obstructed:
            listed = await self._git("diff", "--name-only", "--diff-filter=U", "-z", cwd=worktree)
            if not listed:
                raise
            return listed.split("\0")[:-1]
        return []

    async def staged_tree(self, worktree: Path) -> str:
        return await self._git("write-tree", cwd=worktree)

    async def reset(self, worktree: Path, commit: str, keep_files: bool = False) -> None:
        await self._git(
            "reset", "--quiet", "--mixed" if keep_files else "--hard", commit, cwd=worktree
        )

    async def with_markers(self, commit: str, paths: Sequence[str]) -> list[str]:
        search = ("--literal-pathspecs", "grep", "-lz", "-e", "^<<<<<<< ", commit, "--", *paths)
        found = (await self._ask(*search) if paths else None) or ""
        return [name.partition(":")[2] for name in found.split("\0")[:-1]]

    async def promoted_as(self, key: str, base: str, since: str) -> str | None:
        """The task's commit, if the base has it already."""
        search = ("--format=%H", "-1", "--fixed-strings", f"--grep={TRAILER}: {key}")
        return await self._ask(
            "log", "--no-show-signature", *search, f"{since}..refs/heads/{base}", "--"
        )

    # ---- the base ----

    async def _checkout_of(self, branch: str) -> Path | None:
        """Where the branch is checked out. Raises if git is in the middle of something on it."""
        common = self.root / await self._git("rev-parse", "--git-common-dir")
        for private in (common, *common.glob("worktrees/*")):
            for name, what in _DETACHING.items():
                with suppress(OSError):
                    named = os.fsdecode((private / name).read_bytes()).strip()
                    if named.removeprefix("refs/heads/") == branch:
                        raise Obstructed(Obstacle.BUSY, what)
        listed = await self._git("worktree", "list", "--porcelain")
        for lines in (entry.split("\n") for entry in listed.split("\n\n")):
            if f"branch refs/heads/{branch}" in lines:
                checkout = Path(lines[0].removeprefix("worktree "))
                private = Path(await self._git("rev-parse", "--absolute-git-dir", cwd=checkout))
                for what in (
                    what for name, what in _UNDER_WAY.items() if (private / name).exists()
                ):
                    raise Obstructed(Obstacle.BUSY, what)
                return checkout
        return None

    async def require_room(self, branch: str, paths: Collection[str]) -> Path | None:
        """Raises if changing these paths on the branch would touch what its user is doing."""
        if checkout := await self._checkout_of(branch):
            status = ("--no-optional-locks", "status", "--porcelain", "-z", "-uall", "--no-renames")
            dirty = {entry[3:] for entry in (await self._git(*status, cwd=checkout)).split("\0")}
            if in_the_way := sorted(dirty.intersection(paths)):
                raise Obstructed(Obstacle.UNCOMMITTED, "\n".join(in_the_way[:20]))
        return checkout

    async def advance(self, branch: str, old: str, new: str) -> bool:
        """Moves the branch, and its checkout with it. Returns False if it is no longer at `old`."""
        paths = (await self._git("diff-tree", "-r", "--name-only", "-z", old, new)).split("\0")[:-1]
        checkout = await self.require_room(branch, paths)
        if await self.tip(branch) != old:
            return False
        try:
            if checkout:
                plain = ("-c", f"branch.{branch}.mergeOptions=", "merge", "--quiet", "--ff-only")
                await self._git(
                    *plain, "--no-autostash", "--no-overwrite-ignore", new, cwd=checkout
                )
            else:
                await self._git("update-ref", "-m", "promote", f"refs/heads/{branch}", new, old)
        except Obstructed as error:
            if "would be overwritten" in error.detail:  # such as an ignored file
                raise Obstructed(Obstacle.UNCOMMITTED, error.detail) from None
            if await self.tip(branch) == old:
                raise
        return (
            await self._ask("merge-base", "--is-ancestor", new, f"refs/heads/{branch}") is not None
        )

    # ---- pull requests ----

    def require_gh(self) -> None:
        if not shutil.which("gh", path=self._env.get("PATH")):
            raise Obstructed(Obstacle.NO_GH)

    async def open_pull_request(self, branch: str, base: str, title: str, body: str) -> str:
        """Pushes the branch, and returns the address. A second try finds the first one's."""
        remote = await self._ask("config", f"branch.{base}.remote") or "origin"
        create = ("pr", "create", "--base", base, "--head", branch, "--title", title)
        try:
            await self._git("push", "--", remote, f"+refs/heads/{branch}:refs/heads/{branch}")
            said = await self._run("gh", *create, "--body", body)
        except Obstructed as error:
            if "already exists" not in (said := error.detail):
                raise Obstructed(Obstacle.NOT_PUBLISHED, error.detail) from None
        return safe([*_PULL_REQUEST.findall(said)[-1:], ""][0])
