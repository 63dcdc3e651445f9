"""A reusable copy of a repository, in which any of its snapshots can be run."""

import os
import shutil
import threading
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import accumulate
from pathlib import Path

from .git import GitError, Repository, git
from .paths import is_cache
from .snapshots import CACHES, SETTINGS, SnapshotStore

MOST_IGNORED = 200 << 20  # bytes of each ignored file or folder that is copied
BLOCK = 40 << 10  # what each file counts for at least, which bounds their number
LONG_AGO = 1e9  # as a build output's time, so that a build tool makes it anew


class Copy:
    def __init__(self, store: SnapshotStore, home: Path) -> None:
        self._store, self._home = store, home
        self.path = home / (store.root.name or "root")  # some tools name things after the folder
        self._lock = threading.Lock()  # a cancelled caller's thread runs on
        self._ignored: list[str] = []
        self._ignored_for: object = None

    def check_out(
        self,
        tree: str,
        repository: Repository,
        dependencies: Mapping[str, Path],
        key: object = None,
    ) -> None:
        """Make the copy hold `tree`, links to the dependencies, and the checkout's ignored files.

        With the same `key` as last time, the ignored files stay as they were then.
        """
        with self._lock:
            if key is None or key != self._ignored_for or not self.path.exists():
                self._ignored, self._ignored_for = [], None
            try:
                self._update(tree, dependencies)
            except GitError:  # a crash or a check has damaged it
                shutil.rmtree(self._home, ignore_errors=True)
                self._update(tree, dependencies)
            if self._ignored_for is None:
                self._copy_ignored(dependencies)
                self._ignored_for = key
            for name, real in dependencies.items():
                if link := self._free(name):
                    link.symlink_to(real)
            self._add_git(repository)

    def written(self) -> list[str]:
        """List what has been written since `check_out`, except for caches and new ignored files."""
        found = self._git("ls-files", "-z", "--modified", "--others", "--exclude-standard", *CACHES)
        names = os.fsdecode(found).split("\0")[:-1]
        ours = tuple(f"{name.rstrip('/')}/" for name in self._ignored)
        names = [n for n in names if not (f"{n}/".startswith(ours) or (self.path / n).is_symlink())]
        copied = (file for name in self._ignored for file in _files(self.path / name))
        changed = (os.path.relpath(f, self.path) for f in copied if _is_fresh(f))
        return names + [name for name in changed if not is_cache(name)]

    def _update(self, tree: str, dependencies: Mapping[str, Path]) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        self._git("read-tree", "--reset", tree)
        if installed := [f":(literal){name}" for name in dependencies]:
            self._git("rm", "-rqf", "--cached", "--ignore-unmatch", "--", *installed)
        # Cargo knows what is stale in its folder, and takes minutes without it.
        kept = [f"/{name}" for name in self._ignored] + ["target/debug/"]
        self._git("clean", "-qffdx", *(f"--exclude={pattern}" for pattern in kept))
        self._git("checkout-index", "--all", "--force", "--index")

    def _copy_ignored(self, dependencies: Mapping[str, Path]) -> None:
        linked = tuple(f"{name}/" for name in dependencies)
        for name in self._store.left_out():
            source = self._store.root / name
            if f"{name}/".startswith(linked) or (source / "CACHEDIR.TAG").exists():
                continue
            with suppress(OSError):  # it is a pipe, or has just gone
                if _is_small(source) and (target := self._free(name)):
                    self._ignored.append(name)
                    if source.is_dir() and not source.is_symlink():
                        shutil.copytree(source, target, symlinks=True, copy_function=_copy_file)
                    else:
                        _copy_file(source, target)

    def _free(self, name: str) -> Path | None:
        """Return a place that is not taken, and that no link leads out of the copy."""
        target = self.path / name
        if os.path.lexists(target) or target.parent.resolve() != target.parent:
            return None
        target.parent.mkdir(parents=True, exist_ok=True)
        return target

    def _add_git(self, repository: Repository) -> None:
        """Checks may ask git for the history. What they write must not reach the user's."""
        folder, theirs = self.path / ".git", repository.common_dir
        shutil.rmtree(folder, ignore_errors=True)
        with suppress(FileNotFoundError):
            folder.unlink()
        kind = f"--object-format={repository.object_format}"
        git(folder, "--work-tree=.", "init", "--template=", kind, cwd=self.path)
        borrowed = f"{theirs / 'objects'}\n{self._store.folder / 'objects'}\n"
        (folder / "objects/info/alternates").write_bytes(os.fsencode(borrowed))
        shutil.copyfile(self._home / ".index", folder / "index")
        if repository.head:
            (folder / "HEAD").write_text(f"{repository.head}\n")
        with suppress(OSError):
            shutil.copytree(theirs / "refs/tags", folder / "refs/tags", True, dirs_exist_ok=True)
        for name in ("packed-refs", "shallow"):
            with suppress(OSError):
                shutil.copyfile(theirs / name, folder / name, follow_symlinks=False)

    def _git(self, *args: str) -> bytes:
        env = {"GIT_INDEX_FILE": str(self._home / ".index"), "HOME": os.path.expanduser("~")}
        return git(self._store.folder, *SETTINGS, *args, cwd=self.path, env=env)


def _files(path: Path) -> Iterable[Path | str]:
    if path.is_symlink() or path.is_file():
        return [path]
    return (f"{folder}/{name}" for folder, _, names in os.walk(path) for name in names)


def _is_fresh(file: Path | str) -> bool:
    return not os.path.islink(file) and os.lstat(file).st_mtime > LONG_AGO


def _is_small(path: Path) -> bool:
    totals = accumulate(max(os.lstat(file).st_size, BLOCK) for file in _files(path))
    return all(total <= MOST_IGNORED for total in totals)


def _copy_file(source: Path | str, target: Path | str) -> None:
    shutil.copy(source, target, follow_symlinks=False)
    os.utime(target, (LONG_AGO, LONG_AGO), follow_symlinks=False)
