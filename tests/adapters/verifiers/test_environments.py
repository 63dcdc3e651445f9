"""Checks run in the project's own environment, and on the files that they are meant for."""

import shutil
import subprocess
import sys

import pytest
from setuptools.command.editable_wheel import _finder_template

from threadwarden.adapters.verifiers import environment

from harness.runners import NODE, UV, needs, run, write

FILES = {
    "pyproject.toml": """
        [project]
        name = "shop"
        version = "1"
        [tool.setuptools]
        packages = ["shop"]
        package-dir = {shop = "lib"}
    """,
    "lib/__init__.py": "",
    "lib/price.py": "VALUE = 'theirs'",
    "src/cart.py": "VALUE = 'theirs'",
    ".gitignore": ".venv\nnode_modules",
}
IS_OURS = "import cart, shop.price as price; assert cart.VALUE == price.VALUE == 'ours'"


def git(root, *arguments):
    author = ("-c", "user.name=a", "-c", "user.email=a@b.c")
    subprocess.run(["git", *author, *arguments], cwd=root, check=True, capture_output=True)


@pytest.fixture
def root(tmp_path):
    """A project that is installed as editable twice: by a path, and by setuptools' finder."""
    root = write(tmp_path / "shop", FILES)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", root / ".venv"], check=True)
    finder = _finder_template("shop", {"shop": str(root / "lib")}, {})
    pth = f"{root / 'src'}\nimport shop_finder; shop_finder.install()"
    write(next(root.glob(".venv/lib/*/site-packages")), {"shop.pth": pth, "shop_finder.py": finder})
    for arguments in (("init",), ("add", "."), ("commit", "-m", "Start")):
        git(root, *arguments)
    return root


def other(root, kind):
    """Return a checkout and the place to run on, whose code differs from the installed one."""
    place = root.parent / "else where/shop"
    if kind == "worktree":
        git(root, "worktree", "add", place)
    else:
        shutil.copytree(root, place, ignore=shutil.ignore_patterns(".venv", "node_modules"))
        write(place, environment.dependencies(root, "."))
    write(place, dict.fromkeys(("lib/price.py", "src/cart.py"), "VALUE = 'ours'"))
    return (place if kind == "worktree" else root), place


@pytest.mark.parametrize(("kind", "sandbox"), [("copy", True), ("worktree", False)])
@pytest.mark.parametrize("launcher", ["", pytest.param(f"{UV} run --offline", marks=needs(UV))])
async def test_another_place_runs_its_own_code(root, kind, sandbox, launcher):
    checkout, place = other(root, kind)
    write(root, {"lib/newer.py": ""})
    before = sorted(root.glob(".venv/**/*"))
    command = f"""{launcher} python -c "{IS_OURS}"; ! python -c 'import shop.newer'
        grep ours {root}/src/cart.py; grep ours "{root}/src/cart.py" """
    result = await run(checkout, command, place, sandbox=sandbox)
    assert (result.issue, result.run.output, result.run.command) == (None, "", command)
    assert sorted(root.glob(".venv/**/*")) == before


async def test_the_projects_own_sitecustomize_still_runs(root):
    write(root, {"extra/sitecustomize.py": "import os; os.environ['SEEN'] = '1'"})
    checkout, place = other(root, "copy")
    command = f"""PYTHONPATH=extra python -c "{IS_OURS}; import os; os.environ['SEEN']" """
    assert (await run(checkout, command, place)).issue is None


async def test_a_copy_of_a_workspace_loads_its_own_packages(root):
    write(root, {"cart/index.js": "process.exit(1)", "node_modules/left/index.js": ""})
    write(root, {"node_modules/@shop/cart": type(root)("../../cart")})
    checkout, place = other(root, "copy")
    write(place, {"cart/index.js": 'require("left")'})
    command = f"""{NODE} -e 'require("@shop/cart")'; mkdir node_modules/.vite-temp"""
    assert (await run(checkout, command, place)).issue is None
    assert not (root / "node_modules/.vite-temp").exists()


async def test_the_projects_programs_run_only_inside_the_sandbox(root):
    leaves_mark = f"#!/bin/sh\n: > {root.parent}/mark; echo theirs"
    names = ("sleep", "bwrap", "git", "node", "lint")
    write(root, {f"node_modules/.bin/{name}": leaves_mark for name in names} | {"app/a": ""})
    result = await run(root, "lint; false", folder="app", sandbox=True)
    assert "Read-only file system" in result.run.output
    assert not (root.parent / "mark").exists()


def test_a_worktree_borrows_only_what_it_lacks(root):
    worktree, _ = other(root, "worktree")
    for top in (root, worktree):
        write(top, {"app/node_modules/a.js": ""})
    assert environment.main_checkout(worktree) == environment.main_checkout(root) == root
    assert environment.dependencies(worktree, "app") == {
        "app/node_modules": worktree / "app/node_modules",
        ".venv": root / ".venv",
    }


@needs(UV)
async def test_a_copy_installs_nothing_into_the_users_environment(root, monkeypatch):
    monkeypatch.setenv("PATH", str(UV.parent), prepend=":")
    checkout, place = other(root, "copy")
    before = sorted(root.glob(".venv/**/*"))
    result = await run(checkout, "uv sync --offline; uv pip install --offline -e .", place)
    assert (result.issue, sorted(root.glob(".venv/**/*"))) == (None, before)


def test_a_subproject_has_an_environment_of_its_own(root):
    write(root, {"api/pyproject.toml": "", "api/.venv/pyvenv.cfg": ""})
    assert list(environment.dependencies(root, ".")) == [".venv", "api/.venv"]
