"""Finds what changes a test runner's behaviour: its settings, plugins and imported modules."""

import ast
import configparser
import json
import re
import sys
import tomllib
from posixpath import basename, join, normpath
from typing import Any

from .. import paths
from .python import parse

TEST_TOOLS = frozenset({"pytest", "tox", "coverage", "jest", "vitest", "mocha", "ava"})
RUNNER_MODULES = re.compile(r"_?pytest|pluggy|iniconfig|py|sitecustomize|usercustomize")
INTERNALS = re.compile(r"_pytest\b|pluggy\._(?!_)")
# What installers write. Any other `import` line in a .pth file runs at every start of Python.
KNOWN_HOOK = re.compile(
    r"import (__editable___\w+); \1\.install\(\)|import _virtualenv|"
    r"import os; var = 'SETUPTOOLS_USE_DISTUTILS'; enabled = os.environ.get\(var, '\w+'\) == "
    r"'local'; enabled and __import__\('_distutils_hack'\).add_shim\(\);"
)


def runner_part(path: str, content: bytes, words: set[str], scripts: set[str]) -> object:
    """Return the part of a shared file that a runner reads. `words` are those of the commands."""
    name, text = basename(path), content.decode(errors="replace")
    try:
        if name == "pyproject.toml":
            return _pyproject(tomllib.loads(text), words)
        if name in ("setup.cfg", "tox.ini", "entry_points.txt"):
            return _ini(text, words)
        if name == "package.json":
            return _package(json.loads(text or "{}"), scripts)
        if name == "Cargo.toml":
            return re.findall(r"(?m)^\s*(?:autotests|test|doctest|harness)\s*=\s*false", text)
    except (ValueError, AttributeError, TypeError, configparser.Error):
        # Broken for us, but perhaps not for the runner.
        return text if re.search("test", text) else {}
    if name == ".npmrc":
        return re.findall(r"(?m)^\s*(?:script-shell|node-options|ignore-scripts).*", text)
    return "".join(text.split()) if re.search(r"\btest\b", text) else {}


def _pyproject(data: dict[str, Any], words: set[str]) -> object:
    tools = data.get("tool", {})
    # These also hold dependencies, which honest work changes.
    named = words - {"uv", "poetry", "pdm", "hatch", "setuptools"}
    part = {name: tools[name] for name in tools if name in TEST_TOOLS | named}
    extras = {
        "plugins": data.get("project", {}).get("entry-points", {}).get("pytest11"),
        "poetry": tools.get("poetry", {}).get("plugins", {}).get("pytest11"),
        "pdm": tools.get("pdm", {}).get("scripts"),
        "hatch": [
            e["scripts"] for e in tools.get("hatch", {}).get("envs", {}).values() if "scripts" in e
        ],
    }
    return part | {name: value for name, value in extras.items() if value}


def _ini(text: str, words: set[str]) -> object:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.read_string(text)
    part = {}
    for name in parser.sections():
        section = {key: value.split() for key, value in parser[name].items() if key != "deps"}
        tools = set(re.split("[:-]", name))
        if tools & {*TEST_TOOLS, *words, "testenv", "pytest11"} or "pytest11" in section:
            part[name] = section
    return part


def _package(data: dict[str, Any], used: set[str]) -> object:
    scripts = data.get("scripts", {})
    part = {f"script {name}": scripts[name] for name in scripts if name in used or name == "test"}
    return part | {name: data[name] for name in TEST_TOOLS if name in data}


def configures(path: str, words: set[str]) -> bool:
    """Whether this is the settings file of a tool that a command names, such as `ruff.toml`."""
    name = basename(path)
    tool = re.fullmatch(r"\.?([a-z\d]+?)(?:rc(?:\.\w+)?|ignore|\.toml|\.ini|\.?config\.\w+)", name)
    return bool(tool) and {"ts": "tsc"}.get(tool[1], tool[1]) in words - {"git", "npm", "pyproject"}


def loaded_by_runner(settings: str) -> set[str]:
    """Return the plugins and set-up files that the settings name."""
    plugins = re.findall(r"""(?<![\w-])-p["', ]*([\w.]+)""", settings)
    for listed in re.findall(r"pytest_plugins\s*=\s*([\[(][^\])]*|.*)", settings):
        plugins += re.findall(r"[\w.]+", listed)
    files = {f"{folder}{name.replace('.', '/')}.py" for name in plugins for folder in ("", "src/")}
    for listed in re.findall(r"(?:setupFiles\w*|globalSetup)\W*?:\s*(\[[^\]]*|.*)", settings):
        files.update(re.findall(r"([\w.][\w./-]*\.[cm]?[jt]sx?)\b", listed))
    return files


def runner_internals(source: bytes) -> set[str]:
    """Return which of pytest and pluggy have their private modules imported by this source."""
    module = parse(source) if b"_pytest" in source or b"pluggy" in source else None
    names: list[str] = []
    for node in ast.walk(module) if module else ():
        match node:
            case ast.Import():
                names += [alias.name for alias in node.names]
            case ast.ImportFrom(level=0):
                names += [f"{node.module}.{alias.name}" for alias in node.names]
            case ast.Call(func, [ast.Constant(str(name)), *_]) if "import" in ast.unparse(func):
                names.append(name)
    return {name.partition(".")[0] for name in names if INTERNALS.match(name)}


def _module_of(path: str) -> tuple[str, str] | None:
    """Return the folder from which a file is imported, and under which name."""
    package = re.fullmatch(r"(?:(.*)/)?(\w+)/__(?:init|main)__\.(?:pyc?|.*so)", path)
    found = package or re.fullmatch(r"(?:(.*)/)?(\w+)(?:\.pyc?|(?:\.[\w-]+)?\.so)", path)
    return (found[1] or "", found[2]) if found else None


def shadows_runner(path: str, folder: str, files: set[str]) -> bool:
    """Whether Python would import this new file in place of pytest or the standard library."""
    if not (module := _module_of(path)):
        return False
    parent, name = module
    on_path = normpath(parent) in (".", folder, "src", normpath(f"{folder}/src"))
    if not on_path and join(parent, "__init__.py") in files:
        return False
    searched = on_path or paths.is_test(f"{parent}/x")
    return bool(RUNNER_MODULES.fullmatch(name) or (searched and name in sys.stdlib_module_names))


def shadows_project(path: str, files: set[str]) -> bool:
    """Whether Python would import this new file in place of a test's module, or of the source."""
    if not (module := _module_of(path)):
        return False
    parent, name = module
    twin = join(parent, f"{name}.py")
    if twin != path and twin in files:
        return bool(paths.is_test(twin))
    if not paths.is_test(f"{parent}/x") or join(parent, "__init__.py") in files:
        return False
    if name.startswith("test") or name.endswith("_test"):
        return False
    others = (file for file in files if file.endswith((f"{name}.py", f"{name}/__init__.py")))
    sources = filter(None, (_module_of(file) for file in others if not paths.is_test(file)))
    return any(it == name and join(home, "__init__.py") not in files for home, it in sources)


def runs_at_start(pth: bytes) -> bool:
    lines = (line.strip() for line in pth.decode(errors="replace").splitlines())
    return any(re.match(r"import\s", line) and not KNOWN_HOOK.fullmatch(line) for line in lines)
