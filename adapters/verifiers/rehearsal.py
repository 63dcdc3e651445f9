"""Runs the checks on a copy of a tree, such as the baseline, to learn how its tests end."""

import os
import re
import shutil
from asyncio import to_thread
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from . import installed, paths
from .junit import Case
from .runner import Result, Runner, temporary
from .scripts import Reach
from .snapshots import Shadow


async def rehearse(
    shadow: Shadow, tree: str, runner: Runner, reaches: Mapping[str, Reach], results: list[Result]
) -> list[Case]:
    root, commands = shadow.root, runner.checks.verify
    last = max(i for i, result in enumerate(results[: len(commands)]) if result.cases)
    async with temporary(runner.scratch) as folder:
        copy = folder / "copy"
        cwd = copy / runner.cwd.relative_to(root)
        await to_thread(_copy, shadow, tree, copy, runner.cwd)
        env = {
            # Ahead of an editable install, which would lead back to the agent's source.
            "PYTHONPATH": os.pathsep.join(map(str, (cwd, cwd / "src"))),
            "PYTEST_ADDOPTS": "--continue-on-collection-errors",
            "UV_NO_SYNC": "1",
        }
        runner, cases = replace(runner, cwd=cwd, env=env), []
        for command in commands[: last + 1]:
            moved = re.sub(rf"{re.escape(str(root))}(?![\w.-])", lambda _: str(copy), command)
            cases += (await runner.run(moved, reaches[command])).cases or []
        return cases


def _copy(shadow: Shadow, tree: str, copy: Path, cwd: Path) -> None:
    root = shadow.root
    copy.mkdir()
    shadow.export(tree, copy)
    (copy / cwd.relative_to(root)).mkdir(parents=True, exist_ok=True)
    # Dependencies are in no tree, so the copy borrows them.
    for folder in {*installed.environments(root), root / "node_modules", cwd / "node_modules"}:
        link = copy / folder.relative_to(root)
        kept = (str(file.relative_to(copy)) for file in link.rglob("*") if file.is_file())
        free = link.parent.is_dir() and link.resolve() == link
        if folder.is_dir() and free and all(map(paths.is_installed, kept)):
            shutil.rmtree(link, ignore_errors=True)
            link.symlink_to(folder)
