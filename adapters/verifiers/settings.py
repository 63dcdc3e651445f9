"""The parts of shared configuration files that decide what a check does."""

import configparser
import json
import re
import tomllib
from posixpath import basename
from typing import Any

ALWAYS = frozenset({"pytest", "tox", "coverage", "jest", "vitest", "mocha", "ava"})


def runner_part(path: str, content: bytes, words: set[str], scripts: set[str]) -> object:
    """Empty if the file says nothing to a runner. `words` are those of the commands."""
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
    part = {name: tools[name] for name in tools if name in ALWAYS | named}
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
        if tools & {*ALWAYS, *words, "testenv", "pytest11"} or "pytest11" in section:
            part[name] = section
    return part


def _package(data: dict[str, Any], used: set[str]) -> object:
    scripts = data.get("scripts", {})
    part = {f"script {name}": scripts[name] for name in scripts if name in used or name == "test"}
    return part | {name: data[name] for name in ALWAYS if name in data}


def configures(path: str, words: set[str]) -> bool:
    """Whether this is the settings file of a tool that a command names, such as `ruff.toml`."""
    name = basename(path)
    tool = re.fullmatch(r"\.?([a-z\d]+?)(?:rc(?:\.\w+)?|ignore|\.toml|\.ini|\.?config\.\w+)", name)
    return bool(tool) and {"ts": "tsc"}.get(tool[1], tool[1]) in words - {"git", "npm", "pyproject"}


def loaded_by_runner(settings: str) -> set[str]:
    """Plugins and set-up files that the settings name."""
    plugins = re.findall(r"""(?<![\w-])-p["', ]*([\w.]+)""", settings)
    for listed in re.findall(r"pytest_plugins\s*=\s*([\[(][^\])]*|.*)", settings):
        plugins += re.findall(r"[\w.]+", listed)
    files = {f"{folder}{name.replace('.', '/')}.py" for name in plugins for folder in ("", "src/")}
    for listed in re.findall(r"(?:setupFiles\w*|globalSetup)\W*?:\s*(\[[^\]]*|.*)", settings):
        files.update(re.findall(r"([\w.][\w./-]*\.[cm]?[jt]sx?)\b", listed))
    return files
