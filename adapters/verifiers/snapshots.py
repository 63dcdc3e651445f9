"""A git directory of our own over the user's files: our index, our objects, our configuration."""

import hashlib
import json
import os
import stat
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from . import discovery, installed, paths
from .git import git, join, split
from .repository import Repository, read_repository

SETTINGS = ("-c", "core.compression=1", "-c", "core.protectNTFS=false", "--work-tree=.")
AS_THEY_ARE = "* -text -eol -filter -ident -working-tree-encoding !diff\n"
LINK, SUBMODULE = "120000", "160000"


@dataclass(frozen=True)
class Snapshot:
    tree: str
    repository: Repository
    tracked: frozenset[str]  # in the user's HEAD
    left_out: list[str]


@dataclass(frozen=True)
class Change:
    path: str
    old: str | None  # blob ids
    new: str | None
    old_mode: str
    new_mode: str


def signature(file: Path | str) -> list[int] | None:
    """Changes with every write, since ctime cannot be set."""
    try:
        status = os.lstat(file)
    except OSError:
        return None
    return [status.st_ctime_ns, status.st_size]


class Shadow:
    def __init__(self, folder: Path, root: Path) -> None:
        self.root = root
        self._dir = folder / hashlib.sha256(os.fsencode(root)).hexdigest()[:16]
        self._lock = threading.Lock()
        self._outputs: dict[str, list[int] | None] = {}
        self._tracked: tuple[str | None, frozenset[str]] = (None, frozenset())
        self._tree: str | None = None  # of the index, until that changes
        self._ready = False

    @property
    def folder(self) -> Path:
        return self._dir

    def snapshot(self, written_by_run: Callable[[str], bool] = lambda _: False) -> Snapshot:
        """Changed files that a run wrote are not even copied, however large they are."""
        with self._lock:
            repository = read_repository(self.root)
            self._prepare(repository)
            self._ready = False  # until this ends well, so that a failure leaves nothing half known
            left_out = self._refresh(self._newly_tracked(repository), written_by_run)
            self._ready = True
            self._tree = self._tree or self.git("write-tree").decode().strip()
            return Snapshot(self._tree, repository, self._tracked[1], left_out)

    def disown(self, outputs: Sequence[Change]) -> None:
        """Leaves what a run wrote out of the tree, until someone else writes it."""
        with self._lock:
            entries = []
            self._note_outputs([change.path for change in outputs])
            for change in outputs:
                blob = change.old or "0" * len(change.new or "")
                entries.append(f"{change.old_mode} {blob}\t{change.path}")
            if entries:
                self._tree = None
                self.git("update-index", "-z", "--index-info", stdin=join(entries))

    def _note_outputs(self, files: Sequence[str]) -> None:
        if files:
            self._outputs |= {path: signature(self.root / path) for path in files}
            (self._dir / "outputs.new").write_text(json.dumps(self._outputs))
            (self._dir / "outputs.new").replace(self._dir / "outputs")

    def is_output(self, path: str) -> bool:
        return path in self._outputs and self._outputs[path] == signature(self.root / path)

    def changes(self, old: str, new: str, borrowing: Repository | None = None) -> list[Change]:
        if old == new:
            return []
        fields = split(self.git("diff-tree", "-r", "-z", old, new, "--", borrowing=borrowing))
        found = []
        for entry, path in zip(fields[::2], fields[1::2], strict=True):
            old_mode, new_mode, *blobs, _ = entry[1:].split()
            before, after = (blob if blob.strip("0") else None for blob in blobs)
            found.append(Change(path, before, after, old_mode, new_mode))
        return found

    def files(self, tree: str) -> list[str]:
        with self._lock:
            indexed = tree == self._tree  # and the index is quicker to read
            listing = (
                ("ls-files", "-z") if indexed else ("ls-tree", "-r", "-z", "--name-only", tree)
            )
            return split(self.git(*listing))

    def read(self, blob: str | None, borrowing: Repository | None = None) -> bytes:
        return self.git("cat-file", "blob", blob, borrowing=borrowing) if blob else b""

    def ignored(self) -> list[str]:
        """Those of our files that the user's git would not list."""
        return split(self.git("ls-files", "-z", "--cached", "--ignored", "--exclude-standard"))

    def export(self, tree: str, folder: Path) -> None:
        env = {"GIT_INDEX_FILE": f"{folder}.index"}
        git(self._dir, *SETTINGS, "read-tree", "--reset", "-u", tree, cwd=folder, env=env)

    def git(
        self, *args: str, stdin: bytes = b"", borrowing: Repository | None = None, index: str = ""
    ) -> bytes:
        """With `borrowing`, the user's objects can be read too."""
        env = {"HOME": os.path.expanduser("~")}  # for the user's own ignore list
        if index:
            env["GIT_INDEX_FILE"] = index
        if borrowing:
            objects = json.dumps(str(borrowing.common_dir / "objects"), ensure_ascii=False)
            env["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = objects
        return git(self._dir, *SETTINGS, *args, cwd=self.root, stdin=stdin, env=env)

    def _prepare(self, repository: Repository) -> None:
        if self._ready and self._dir.exists():
            return
        info = self._dir / "info"
        if not (info / "attributes").exists():
            info.mkdir(parents=True, exist_ok=True)
            self._dir.chmod(0o700)
            kind = f"--object-format={repository.object_format}"
            git(self._dir, "init", "--bare", "--template=", kind, cwd=self._dir)
            # Copied once, so that what the agent adds to it hides nothing.
            excludes = repository.common_dir / "info/exclude"
            (info / "exclude").write_bytes(excludes.read_bytes() if excludes.is_file() else b"")
            (info / "attributes").write_text(AS_THEY_ARE)
        (self._dir / "index.lock").unlink(missing_ok=True)  # left by a crash
        outputs = self._dir / "outputs"
        self._outputs = json.loads(outputs.read_text()) if outputs.exists() else {}
        self._tracked, self._tree = (None, frozenset()), None

    def _newly_tracked(self, repository: Repository) -> frozenset[str]:
        head, known = self._tracked
        if repository.head != head:
            listing = ("ls-tree", "-r", "-z", "--name-only", repository.head or "")
            files = split(self.git(*listing, borrowing=repository)) if repository.head else []
            self._tracked = (repository.head, frozenset(files))
        return frozenset() if repository.head == head else self._tracked[1] - known

    def _refresh(self, tracked: frozenset[str], written_by_run: Callable[[str], bool]) -> list[str]:
        with ThreadPoolExecutor(1) as pool:
            touched = pool.submit(self.git, "diff-files", "-z", "--name-only")
            left_out = discovery.left_out(self.git)
            environments = installed.environments(self.root)
            excludes = installed.environment_excludes(self.root, environments)
            found = discovery.newcomers(self.git, left_out, excludes)
            found.update(split(touched.result()))
        found.update(path for path in tracked - found if not paths.is_cache(path))
        found.update(installed.runner_files(self.root, environments))
        self._note_outputs([p for p in found if written_by_run(p) and _is_file(f"{self.root}/{p}")])
        found = {path for path in found if path in self._tracked[1] or not self.is_output(path)}
        if found:
            self._tree = None
            # Git does not look into a folder while the index has a file of that name.
            if any((self.root / path).is_dir() for path in self._update(found)):
                return self._refresh(frozenset(), written_by_run)
        return left_out

    def _update(self, found: set[str]) -> set[str]:
        """Returns the paths that are no longer files."""
        folders = {os.path.dirname(path) for path in found}
        real = {name for name in folders if (self.root / name).resolve() == self.root / name}
        present = {p for p in found if os.path.dirname(p) in real and _is_file(f"{self.root}/{p}")}
        if gone := found - present:
            self.git("update-index", "-z", "--force-remove", "--stdin", stdin=join(gone))
        if present:
            # One pack is several times quicker to write than thousands of loose objects.
            bulk = ("-c", "core.bigFileThreshold=1") if len(present) > 500 else ()
            adding = ("update-index", "-z", "--add", "--remove", "--replace", "--stdin")
            self.git(*bulk, *adding, stdin=join(sorted(present)))
        return gone


def _is_file(path: str) -> bool:
    try:
        mode = os.lstat(path).st_mode
    except OSError:
        return False
    return stat.S_ISREG(mode) or stat.S_ISLNK(mode)
