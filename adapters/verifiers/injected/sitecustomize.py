"""Runs first in every Python of a check, from 3.8 on: moves imports, and reports on unittest."""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

HERE = os.path.dirname(__file__)
_folders = os.environ.get("THREADWARDEN_MOVES", "").split("\n")
MOVES = {os.path.realpath(it): os.path.realpath(it) for it in (sys.prefix, sys.base_prefix, HERE)}
MOVES.update(zip(_folders[::2], _folders[1::2]))  # noqa: B905


def moved(path: str) -> str:
    """An editable install names the checkout, whichever files are meant to run."""
    real = os.path.realpath(path)
    old = max((it for it in MOVES if f"{real}/".startswith(f"{it}/")), key=len, default="")
    stays = MOVES.get(old, old) == old or "/site-packages" in real
    return path if stays else MOVES[old] + real[len(old) :]


def move_results(finder: type[PathFinder]) -> None:
    find = finder.find_spec

    def find_spec(fullname: str, path: list[str] | None = None, target: None = None) -> object:
        spec = find(fullname, path, target)
        if not (spec and spec.origin and spec.has_location) or moved(spec.origin) == spec.origin:
            return spec
        from importlib.util import spec_from_file_location

        if os.path.exists(new := moved(spec.origin)):
            return spec_from_file_location(fullname, new)
        return None if new.endswith(".py") else spec  # a copy may lack what was compiled

    setattr(finder, "find_spec", find_spec)  # noqa: B010


class UnittestFinder:
    """Waits for unittest, which is too slow to import in every process."""

    def find_spec(self, name: str, path: list[str] | None = None, *_: object) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "unittest.runner" else None
        if spec and spec.loader:
            load = spec.loader.exec_module
            vars(spec.loader)["exec_module"] = lambda it: (load(it), report_on(it.TextTestRunner))
        return spec


def report_on(runner: type) -> None:
    plain_run = runner.run

    def run(self: object, suite: object) -> object:
        pipe = os.environ.get("THREADWARDEN_REPORT")
        if not pipe or "PYTEST_CURRENT_TEST" in os.environ:
            return plain_run(self, suite)
        import runpy

        return runpy.run_path(f"{HERE}/unittest_report.py")["run"](plain_run, self, suite, pipe)

    runner.run = run


sys.path[:] = [moved(entry) for entry in sys.path if entry != HERE]
if any(old != new for old, new in MOVES.items()):
    for _finder in sys.meta_path:
        if hasattr(_finder, "find_spec") and hasattr(_finder, "__dict__"):
            move_results(_finder)  # pyright: ignore[reportArgumentType]
sys.meta_path.insert(0, UnittestFinder())  # pyright: ignore[reportArgumentType]
_ours = sys.modules.pop(__name__)
try:
    __import__(__name__)  # the one that this file hides; `site` expects an ImportError if none
finally:
    sys.modules.setdefault(__name__, _ours)
