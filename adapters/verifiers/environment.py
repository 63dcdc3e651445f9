"""Finds a project's own environment, and makes it run the files of a copy or a linked worktree."""

import json
import os
import re
import shlex
import shutil
from base64 import urlsafe_b64encode
from glob import glob
from hashlib import sha256
from pathlib import Path

from platformdirs import user_cache_path, user_config_path

from .scripts import CommandTrace, read_text

INJECTED = Path(__file__).with_name("injected")
PRELOAD = INJECTED / "node.cjs"
# Shell code to run before a program, if a script has some words. A script's own NODE_OPTIONS
# replace ours, a quiet cargo names no test, and a copy must install nothing.
SHIMS = {
    ("node", "NODE_OPTIONS="): "case $NODE_OPTIONS in *node.cjs*) ;; *) "
    'export NODE_OPTIONS="$THREADWARDEN_NODE $NODE_OPTIONS";; esac',
    ("cargo", "-q"): 'for a; do shift; case $a in -q|--quiet) ;; *) set -- "$@" "$a";; esac; done',
    ("uv", "uv "): '[ "$THREADWARDEN_SHARED" ] && case $1$2 in sync*|pipinstall) exit;; esac',
    ("poetry", "poetry "): '[ "$THREADWARDEN_SHARED" ] && case $1 in sync|install) exit;; esac',
}
MEMBERS = ("*/package.json", "*/*/package.json", "*/pyproject.toml", "*/*/pyproject.toml")
MARKERS = {".venv": "pyvenv.cfg", "venv": "pyvenv.cfg", "node_modules": ""}


def main_checkout(root: Path) -> Path:
    """Return the checkout that `root` is a linked worktree of, or else `root`."""
    git_dir = root / read_text(root / ".git").removeprefix("gitdir:").strip()
    common = Path(os.path.realpath(git_dir / read_text(git_dir / "commondir").strip()))
    return common.parent if common.name == ".git" and git_dir.parent.name == "worktrees" else root


def dependencies(root: Path, folder: str) -> dict[str, Path]:
    """Map each dependency folder, nearest first, from its path in `root` to where it really is."""
    found: dict[str, Path] = {}
    # The packages of a workspace have folders of their own.
    homes = _upwards(folder) + [
        Path(file).parent
        for pattern in MEMBERS
        for file in glob(pattern, root_dir=root)
        if "node_modules" not in file
    ]
    for path in (home / name for home in homes for name in MARKERS):
        for top in (root, main_checkout(root)):
            if os.path.exists(top / path / MARKERS[path.name]):
                found.setdefault(str(path), (top / path).resolve())
    return found


def search_path(root: Path, folder: str, place: Path) -> str:
    """Return the PATH that checks get."""
    venv = _virtual_env(root, folder)
    bins = [venv / "bin"] if venv else []
    for path, real in dependencies(root, folder).items():
        if path.endswith("node_modules") and Path(path).parent in _upwards(folder):
            bins.append((place / path if (place / path).exists() else real) / ".bin")
    return os.pathsep.join([*map(str, bins), *os.get_exec_path()])


def is_not_editable(root: Path, folder: str) -> bool:
    """Whether the project is installed as a copy, which tests would import in place of the work."""
    venv = _virtual_env(root, folder)
    ours = {(top / up).as_uri() for up in _upwards(folder) for top in (root, main_checkout(root))}
    for file in venv.glob("lib/*/site-packages/*.dist-info/direct_url.json") if venv else ():
        origin = json.loads(read_text(file))
        if origin["url"].rstrip("/") in ours and not origin.get("dir_info", {}).get("editable"):
            return True
    return False


def prepare(root: Path, folder: str, place: Path, tmp: Path, trace: CommandTrace) -> dict[str, str]:
    """Make `place` ready for a run, and return the run's variables."""
    moves, path = _moves(root, folder, place), search_path(root, folder, place)
    for name, real in dependencies(root, folder).items():
        if name.endswith("node_modules") and place != root and (place / name).is_symlink():
            (place / name).unlink()
            _link_each(real, place / name)
    env = {"PYTHONPATH": str(INJECTED), "THREADWARDEN_INJECTED": str(INJECTED)}
    env["THREADWARDEN_MOVES"] = "\n".join(map("\t".join, moves.items()))
    if venv := _virtual_env(root, folder):
        env["VIRTUAL_ENV"] = str(venv)
        if not venv.is_relative_to(place):  # uv would point the user's environment at `place`
            env |= {"UV_NO_SYNC": "1", "UV_PROJECT_ENVIRONMENT": str(venv)}
    if venv and place != root:  # an install from a copy would change the user's environment
        env["THREADWARDEN_SHARED"] = "1"
        env |= {"PIP_DRY_RUN": "1"} if "pip install" in trace.text else {}
    options = f"--require {json.dumps(str(PRELOAD), ensure_ascii=False)}"
    if "node" in trace.steps:  # which wants as many destinations as reporters
        options += f" --test-reporter={PRELOAD.as_uri()} --test-reporter-destination=stdout"
        for option in ("--test-reporter=spec", "--test-reporter-destination=stdout"):
            options += "" if option.partition("=")[0] in trace.text else f" {option}"
    (tmp / "bin").mkdir()
    for (name, words), code in SHIMS.items():
        if words in trace.text and (real := shutil.which(name, path=path)):
            (tmp / "bin" / name).write_text(f'#!/bin/sh\n{code}\nexec {shlex.quote(real)} "$@"\n')
            (tmp / "bin" / name).chmod(0o755)
    return dict(env, PATH=f"{tmp}/bin:{path}", NODE_OPTIONS=options, THREADWARDEN_NODE=options)


def _link_each(real: Path, link: Path) -> None:
    """Through one link, a workspace's packages would be the checkout's, and no cache writable."""
    link.mkdir()
    for entry in real.iterdir():
        if entry.is_symlink():
            (link / entry.name).symlink_to(entry.readlink())
        elif entry.name.startswith("@") or entry.name == ".bin":
            _link_each(entry, link / entry.name)
        elif not entry.name.startswith((".vite", ".cache", ".tmp")):
            (link / entry.name).symlink_to(entry)


def redirect(command: str, root: Path, folder: str, place: Path) -> str:
    """Make a command that names the checkout run on `place`."""
    moves = _moves(root, folder, place)

    def move(found: re.Match[str]) -> str:
        if (new := moves[found[0]]) == found[0] or (quoted := shlex.quote(new)) == new:
            return new
        outside = re.sub(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|[^'"]""", "", command[: found.start()])
        return f"{outside[:1]}{quoted}{outside[:1]}"  # closes and reopens a quotation

    command = re.sub(r"\bPYTHONPATH=", r'\g<0>"$THREADWARDEN_INJECTED":', command)
    # Only those that occur, since `re` would keep a pattern for every worktree.
    named = "|".join(re.escape(old) for old in moves if old in command) or "(?!)"
    return re.sub(rf"(?<![\w./-])(?:{named})(?![\w.+@-])", move, command)


def _moves(root: Path, folder: str, place: Path) -> dict[str, str]:
    """Map folders, the deepest first, to those that stand for them in this run."""
    moves = dict.fromkeys((main_checkout(root), root, place), place)
    moves |= {real: real for real in dependencies(root, folder).values()}
    return {str(old): str(moves[old]) for old in sorted(moves, reverse=True)}


def _upwards(folder: str) -> list[Path]:
    return [Path(folder), *Path(folder).parents]


def _virtual_env(root: Path, folder: str) -> Path | None:
    envs = {Path(p): real for p, real in dependencies(root, folder).items() if p.endswith("venv")}
    found = [real for path, real in envs.items() if path.parent in _upwards(folder)]
    projects = [top / up for up in _upwards(folder) for top in (root, main_checkout(root))]
    return next(iter(found), None) or next(filter(None, map(_poetry_env, projects)), None)


def _poetry_env(project: Path) -> Path | None:
    """Poetry names an environment after a hash of the project's folder."""
    config = read_text(user_config_path("pypoetry") / "config.toml")
    settings = dict(re.findall(r'^(cache-dir|path) = "(.*)"', config, re.M))
    cache = os.getenv("POETRY_CACHE_DIR") or settings.get("cache-dir", user_cache_path("pypoetry"))
    home = os.getenv("POETRY_VIRTUALENVS_PATH") or settings.get("path", "{cache-dir}/virtualenvs")
    home = Path(home.replace("{cache-dir}", str(cache))).expanduser()
    digest = urlsafe_b64encode(sha256(os.fsencode(project)).digest()).decode()[:8]
    chosen = dict(re.findall(r'([\w-]{8})"?\]\s+minor = "([\d.]+)"', read_text(home / "envs.toml")))
    named = ((env, *env.name.rpartition(f"-{digest}-py")) for env in home.glob("*-py*"))
    found = (env for env, _, ours, minor in named if ours and chosen.get(digest, minor) == minor)
    return max(found, key=os.path.getmtime, default=None)
