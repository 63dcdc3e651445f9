"""Snapshots of a repository's files, kept in a git directory of our own.

The index, the objects and the configuration are ours, since an agent can write the user's.
"""

import hashlib
import json
import os
import re
import shutil
import tempfile
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from ...supervisor.model.evidence import FileChange
from . import paths
from .git import GitError, Repository, git, join, read_repository
from .scripts import read_text

SETTINGS = ("-c", "core.compression=1", "-c", "core.protectNTFS=false", "--work-tree=.")
NO_CONVERSIONS = "* -text -eol -filter -ident -working-tree-encoding !diff\n"
FILE, LINK, SUBMODULE = "100644", "120000", "160000"  # git's modes
CACHES = [f"--exclude={name}" for name in f"{paths.CACHE_FOLDERS} {paths.CACHE_FILES}".split()]
# No ignore rule hides these files, except in the folders where no test runner looks.
NEVER_IGNORED = "*.py *.pyc *_test.go __mocks__ .gitignore *[Mm]akefile"
NOT_SEARCHED = [f"--exclude={name}/" for name in (".*", "build", "dist")]
LFS_POINTER = re.compile(rb"version https://git-lfs\S+\noid sha256:((\w\w)(\w\w)\w+)")
MOST_PATHSPECS = 100  # with more, git is quicker to look everywhere

_never_ignored = paths.named(f"{NEVER_IGNORED} {paths.RUNNER_FILES} {paths.SHARED_FILES}")


@dataclass(frozen=True)
class Snapshot:
    tree: str
    repository: Repository
    tracked: frozenset[str]  # the files in the user's HEAD
    unindexed: list[str]  # what else is on disk, caches aside; a whole folder is one entry


@dataclass(frozen=True)
class Change:
    path: str
    old: str | None  # blob ids
    new: str | None
    old_mode: str
    new_mode: str

    def __invert__(self) -> "Change":
        return Change(self.path, self.new, self.old, self.new_mode, self.old_mode)


def signature(file: Path | str) -> list[int] | None:
    """Return a file's ctime and size. Every write changes them, since ctime cannot be set."""
    try:
        status = os.lstat(file)
    except OSError:
        return None
    return [status.st_ctime_ns, status.st_size]


class SnapshotStore:
    """The snapshots of one repository. A method that is given `borrow` can read its objects too."""

    def __init__(self, parent: Path, root: Path) -> None:
        self.root = root
        self.folder = parent / hashlib.sha256(os.fsencode(root)).hexdigest()[:16]
        self._lock = threading.Lock()
        self._outputs: dict[str, list[int] | None] = {}  # the signature of each file a run wrote
        self._head: str | None = None
        self._tracked: frozenset[str] = frozenset()  # in that commit
        self._tree: str | None = None  # of the index, until that changes
        self._ready = False

    def snapshot(self, written_by_run: Callable[[str], bool] = lambda _: False) -> Snapshot:
        """Record the files as they are now. What a run wrote is not copied, as it may be large."""
        with self._lock:
            repository = read_repository(self.root)
            if not (self._ready and self.folder.exists()):
                self._open(repository)
            self._ready = False  # until this ends well, so that a failure leaves nothing half known
            unindexed = self._refresh(self._newly_tracked(repository), written_by_run)
            self._ready = True
            self._tree = self._tree or self._object_id("write-tree")
            return Snapshot(self._tree, repository, self._tracked, unindexed)

    def exclude_outputs(self, outputs: Sequence[Change]) -> None:
        """Leave what a run wrote out of later snapshots, until someone else writes it."""
        if outputs:
            with self._lock:
                self._note_outputs([change.path for change in outputs])
                self._tree = None
                self._revert(outputs)

    def is_output(self, path: str) -> bool:
        return path in self._outputs and self._outputs[path] == signature(self.root / path)

    def files(self, tree: str) -> list[str]:
        with self._lock:
            if tree == self._tree:  # the index is quicker to read
                return self._list("ls-files")
            return self._list("ls-tree", "-r", "--name-only", tree)

    def unindexed(self, *options: str) -> list[str]:
        """List what is on disk but in no snapshot, caches aside. A whole folder is one entry."""
        return self._list("ls-files", "--others", "--directory", *CACHES, *options)

    def left_out(self) -> set[str]:
        """List what git ignores, and so no snapshot has. The agent's newest files are not in it."""
        with self._lock:  # a snapshot between the two lists would make a new file look ignored
            return {*self.unindexed()} - {*self.unindexed("--exclude-standard")}

    def ignored(self) -> set[str]:
        """Return those of our files that the user's git would not list."""
        return set(self._list("ls-files", "--cached", "--ignored", "--exclude-standard"))

    def read(self, blob: str | None, borrow: Repository | None = None) -> bytes:
        return self._git("cat-file", "blob", blob, borrow=borrow) if blob else b""

    def write(self, content: bytes) -> str:
        return self._object_id("hash-object", "-w", "--stdin", stdin=content)

    def changes(self, old: str, new: str, borrow: Repository | None = None) -> list[Change]:
        if old == new:
            return []
        fields = self._list("diff-tree", "-r", old, new, "--", borrow=borrow)
        found = []
        for entry, path in zip(fields[::2], fields[1::2], strict=True):
            old_mode, new_mode, *blobs, _ = entry[1:].split()
            before, after = (blob if blob.strip("0") else None for blob in blobs)
            found.append(Change(path, before, after, old_mode, new_mode))
        return found

    def line_counts(self, old: str, new: str, files: set[str]) -> list[FileChange]:
        """Count the lines that differ between two trees in these files. A binary one has none."""
        rows = self._list("diff-tree", "-r", "--numstat", old, new) if files else []
        return [
            FileChange(path, int(added.strip("-") or 0), int(removed.strip("-") or 0))
            for added, removed, path in (row.split("\t", 2) for row in rows)
            if path in files
        ]

    def patch(self, old: str, new: str) -> bytes:
        return self._git("-c", "core.quotePath=false", "diff-tree", "-r", "-p", "-M", old, new)

    def sizes(self, blobs: Collection[str]) -> dict[str, int]:
        asked = "".join(f"{blob}\n" for blob in blobs).encode()
        answers = self._git("cat-file", "--batch-check", stdin=asked).decode()
        return {blob: int(size) for blob, size in re.findall(r"(\w+) blob (\d+)", answers)}

    def reverted(self, tree: str, changes: Sequence[Change]) -> str:
        """Return the tree that is left once these changes are undone."""
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            index = f"{scratch}/index"
            self._git("read-tree", tree, index=index)
            self._revert(changes, index)
            return self._object_id("write-tree", index=index)

    # Comparing a snapshot with the user's commits

    def has_new_commit(self, now: Snapshot, before: str | None) -> bool:
        head = now.repository.head
        if not head or not before:
            return bool(head)
        beyond = ("rev-list", "--ignore-missing", "-1", head, f"^{before}", "--")
        return bool(self._git(*beyond, borrow=now.repository))

    def uncommitted(
        self, now: Snapshot, folder: str = "", never_ignored: paths.Matcher = lambda _: False
    ) -> Iterator[Change]:
        """`folder` is a submodule's, with its slash, if `now.repository` is that submodule."""
        head = now.repository.head or self._object_id("mktree")
        changes = self.changes(head, f"{now.tree}:{folder}", now.repository)
        changes = [replace(change, path=folder + change.path) for change in changes]
        ignored = self.ignored() - now.tracked if changes else set()
        ignored = {path for path in ignored if not never_ignored(path)}
        submodules = tuple(f"{change.path}/" for change in changes if change.old_mode == SUBMODULE)
        for change in changes:
            path = change.path
            in_submodule = f"{path}/".startswith(submodules)
            if change.old == change.new or paths.is_cache(path) or in_submodule:
                continue
            if not change.old:
                if not (path in ignored or paths.is_installed(path) or self.is_output(path)):
                    yield change
            elif not (change.new and self._same_once_filtered(change, now.repository)):
                yield change

    def _same_once_filtered(self, change: Change, repository: Repository) -> bool:
        """We run none of the repository's filters, but know what LFS and CRLF conversion do."""
        committed, on_disk = self.read(change.old, repository), self.read(change.new)
        if LFS_POINTER.match(committed):
            return hashlib.sha256(on_disk).hexdigest().encode() in committed
        return committed == on_disk.replace(b"\r\n", b"\n")

    def as_last_committed(self, now: Snapshot, since: float | None) -> str:
        """Return the tree without its uncommitted changes, except those made before `since`."""
        dirty = list(self._since_commit(now)) if now.repository.head else []
        if since is not None:
            dirty = [c for c in dirty if _changed_at(self.root / c.path) >= since * 1e9]
        return self.reverted(now.tree, dirty) if dirty else now.tree

    def _since_commit(self, now: Snapshot, folder: str = "") -> Iterator[Change]:
        """Yield the changes with their old files copied here, since the agent can prune its own."""
        repository, head = now.repository, now.repository.head or ""
        # An ignored test or runner file is taken to be the agent's, as it could hide a cheat.
        changes = list(self.uncommitted(now, folder, paths.is_test_setup))
        if blobs := "".join(f"{change.old}\n" for change in changes if change.old):
            pack = str(self.folder / "objects/pack/pack")
            self._git(
                "pack-objects", "-q", "--window=0", pack, stdin=blobs.encode(), borrow=repository
            )
        yield from (self._as_checked_out(change, repository) for change in changes)
        declared = (self.root / folder / ".gitmodules").exists()
        for entry in self._list("ls-tree", "-r", head, borrow=repository) if declared else ():
            facts, _, path = entry.partition("\t")
            if facts.startswith(SUBMODULE) and (self.root / folder / path / ".git").exists():
                inner = read_repository(self.root / folder / path)
                at = replace(now, repository=replace(inner, head=facts.split()[2]))
                yield from self._since_commit(at, f"{folder}{path}/")

    def _as_checked_out(self, change: Change, repository: Repository) -> Change:
        """Filter the old file as the new one was, or a test could fail on it for that alone."""
        old, new = self.read(change.old), self.read(change.new if change.old else None)
        if (oid := LFS_POINTER.match(old)) and not LFS_POINTER.match(new):
            name = "/".join(part.decode() for part in (oid[2], oid[3], oid[1]))
            file = repository.common_dir / "lfs/objects" / name
            if file.is_symlink() or not file.is_file():
                raise GitError(f"the earlier {change.path} has not been fetched")
            return replace(change, old=self.write(file.read_bytes()))
        if 0 < new.count(b"\r\n") == new.count(b"\n") and not re.search(rb"[\r\0]", old):
            return replace(change, old=self.write(old.replace(b"\n", b"\r\n")))
        return change

    # Keeping our index in step with the files on disk

    def _open(self, repository: Repository) -> None:
        info = self.folder / "info"
        if not (info / "attributes").exists():
            info.mkdir(parents=True, exist_ok=True)
            self.folder.chmod(0o700)
            kind = f"--object-format={repository.object_format}"
            git(self.folder, "init", "--bare", "--template=", kind, cwd=self.folder)
            # The user's excludes are copied once, so that what the agent adds hides nothing.
            excludes = repository.common_dir / "info/exclude"
            (info / "exclude").write_bytes(excludes.read_bytes() if excludes.is_file() else b"")
            (info / "attributes").write_text(NO_CONVERSIONS)
        (self.folder / "index.lock").unlink(missing_ok=True)  # left by a crash
        outputs = self.folder / "outputs"
        self._outputs = json.loads(outputs.read_text()) if outputs.exists() else {}
        self._head, self._tracked, self._tree = None, frozenset(), None

    def _newly_tracked(self, repository: Repository) -> frozenset[str]:
        head, known = repository.head, self._tracked
        if head == self._head:
            return frozenset()
        files = self._list("ls-tree", "-r", "--name-only", head, borrow=repository) if head else []
        self._head, self._tracked = head, frozenset(files)
        return self._tracked - known

    def _refresh(self, tracked: frozenset[str], written_by_run: Callable[[str], bool]) -> list[str]:
        with ThreadPoolExecutor(1) as pool:
            touched = pool.submit(self._list, "diff-files", "--name-only")
            unindexed = self.unindexed()
            envs = paths.virtual_envs(self.root)
            found = self._new_files(unindexed, envs) if unindexed else set()
            found.update(touched.result())
        found.update(path for path in tracked - found if not paths.is_cache(path))
        found.update(paths.installed_runner_files(self.root, envs))
        self._note_outputs([p for p in found if written_by_run(p) and _is_file(f"{self.root}/{p}")])
        found = {path for path in found if path in self._tracked or not self.is_output(path)}
        if found:
            self._tree = None
            # Git does not look into a folder while the index has a file of that name.
            if any((self.root / path).is_dir() for path in self._update_index(found)):
                return self._refresh(frozenset(), written_by_run)
        return unindexed

    def _new_files(self, places: list[str], envs: list[Path]) -> set[str]:
        """Find the files that belong in a snapshot, whatever the agent does to the ignore rules."""
        within = [f":(literal){path}" for path in places] if len(places) <= MOST_PATHSPECS else []
        folders = (env.relative_to(self.root) for env in envs)
        excludes = [f"--exclude=/{folder}/{part}" for folder in folders for part in paths.ENV_PARTS]

        def others(*options: str) -> set[str]:
            return set(self._list("ls-files", "--others", *CACHES, *excludes, *options, *within))

        found, entered = others("--exclude-standard"), dict[str, str]()
        worktrees = {path for path in found if _is_hidden_worktree(self.root, path)}
        excludes += [f"--exclude=/{path}" for path in worktrees]
        found -= worktrees
        # Git looks into a nested repository only if the index has a file there.
        while nested := {path for path in found if path.endswith("/")} - entered.keys():
            entered |= {folder: f"{folder}.threadwarden-entry" for folder in nested}
            empty = self.write(b"")
            placeholders = (f"{FILE} {empty}\t{entered[folder]}" for folder in nested)
            self._git("update-index", "-z", "--index-info", stdin=join(placeholders))
            found |= others("--exclude-standard")
        ignored = others(*NOT_SEARCHED) - found
        found.update(path for path in ignored if _never_ignored(path) and not path.endswith("/"))
        return (found - entered.keys()).union(entered.values())

    def _update_index(self, found: set[str]) -> set[str]:
        """Add or remove these paths. Return those that are no longer files."""
        folders = {os.path.dirname(path) for path in found}
        real = {name for name in folders if (self.root / name).resolve() == self.root / name}
        present = {p for p in found if os.path.dirname(p) in real and _is_file(f"{self.root}/{p}")}
        if gone := found - present:
            self._git("update-index", "-z", "--force-remove", "--stdin", stdin=join(gone))
        if present:
            # One pack is several times quicker to write than thousands of loose objects.
            bulk = ("-c", "core.bigFileThreshold=1") if len(present) > 500 else ()
            adding = ("update-index", "-z", "--add", "--remove", "--replace", "--stdin")
            self._git(*bulk, *adding, stdin=join(sorted(present)))
        return gone

    def _revert(self, changes: Sequence[Change], index: str = "") -> None:
        entries = (f"{c.old_mode} {c.old or '0' * len(c.new or '')}\t{c.path}" for c in changes)
        self._git("update-index", "-z", "--index-info", stdin=join(entries), index=index)

    def _note_outputs(self, files: Sequence[str]) -> None:
        if files:
            # An output that has changed or gone never counts again.
            kept = {path: was for path, was in self._outputs.items() if self.is_output(path)}
            self._outputs = kept | {path: signature(self.root / path) for path in files}
            (self.folder / "outputs.new").write_text(json.dumps(self._outputs))
            (self.folder / "outputs.new").replace(self.folder / "outputs")

    def _list(self, command: str, *args: str, borrow: Repository | None = None) -> list[str]:
        return os.fsdecode(self._git(command, "-z", *args, borrow=borrow)).split("\0")[:-1]

    def _object_id(self, *args: str, stdin: bytes = b"", index: str = "") -> str:
        return self._git(*args, stdin=stdin, index=index).decode().strip()

    def _git(
        self, *args: str, stdin: bytes = b"", borrow: Repository | None = None, index: str = ""
    ) -> bytes:
        env = {"HOME": os.path.expanduser("~")}  # for the user's own ignore list
        if index:
            env["GIT_INDEX_FILE"] = index
        if borrow:
            objects = json.dumps(str(borrow.common_dir / "objects"), ensure_ascii=False)
            env["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = objects
        return git(self.folder, *SETTINGS, *args, cwd=self.root, stdin=stdin, env=env)


def prune_store(folder: Path, wanted: Collection[str], before: float) -> bool:
    """Keep only the wanted trees, the index and what is recent. Return whether any is in use.

    A snapshot that is missed later gives `unverified`, never a pass.
    """
    asked = "".join(f"{tree}\n" for tree in wanted).encode()
    answers = git(folder, "cat-file", "--batch-check", cwd=folder, stdin=asked).decode()
    here = [line.split()[0] for line in answers.splitlines() if " tree " in line]
    if any(pack.stat().st_mtime < before for pack in folder.glob("objects/pack/*.pack")):
        _repack(folder, here, before)
    git(folder, "prune", f"--expire=@{before:.0f} +0000", "--", *here, cwd=folder)
    index = folder / "index"
    return bool(here) or (index if index.exists() else folder).stat().st_mtime >= before


def _repack(folder: Path, trees: list[str], before: float) -> None:
    """`git prune` leaves packs alone, and `git repack` can only be told by refs what to keep."""
    refs = folder / "refs" / "wanted"
    refs.mkdir(parents=True, exist_ok=True)
    try:
        for tree in trees:
            (refs / tree).write_text(f"{tree}\n")
        expiry = f"--unpack-unreachable=@{before:.0f} +0000"
        options = ("-Adqn", "--window=0", "--no-write-bitmap-index", expiry)
        git(folder, "repack", *options, cwd=folder)
    finally:
        shutil.rmtree(refs)


def _is_hidden_worktree(root: Path, path: str) -> bool:
    """Other threads work in such folders as `.claude/worktrees/x`, where no test runner looks."""
    return path[0] == "." and path[-1] == "/" and "/worktrees/" in read_text(root / path / ".git")


def _changed_at(file: Path) -> int:
    """A deletion shows in the time of the nearest folder that is left."""
    return next(found[0] for path in (file, *file.parents) if (found := signature(path)))


def _is_file(path: str) -> bool:
    return os.path.isfile(path) or os.path.islink(path)
