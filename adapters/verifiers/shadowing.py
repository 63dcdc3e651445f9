"""New files that Python would import in place of something else."""

import re
import sys
from posixpath import join, normpath

from . import paths

RUNNER_MODULES = {
    "pytest",
    "_pytest",
    "pluggy",
    "iniconfig",
    "py",
    "sitecustomize",
    "usercustomize",
}
# What installers write. Any other `import` line in a .pth file runs at every start of Python.
KNOWN_HOOK = re.compile(
    r"import (__editable___\w+); \1\.install\(\)|import _virtualenv|"
    r"import os; var = 'SETUPTOOLS_USE_DISTUTILS'; enabled = os.environ.get\(var, '\w+'\) == "
    r"'local'; enabled and __import__\('_distutils_hack'\).add_shim\(\);"
)


def module_of(path: str) -> tuple[str, str] | None:
    """The folder from which a file is imported, and under which name."""
    package = re.fullmatch(r"(?:(.*)/)?(\w+)/__(?:init|main)__\.(?:pyc?|.*so)", path)
    found = package or re.fullmatch(r"(?:(.*)/)?(\w+)(?:\.pyc?|(?:\.[\w-]+)?\.so)", path)
    return (found[1] or "", found[2]) if found else None


def shadows_runner(path: str, folder: str, files: set[str]) -> bool:
    if not (module := module_of(path)):
        return False
    parent, name = module
    on_path = normpath(parent) in (".", folder, "src", normpath(f"{folder}/src"))
    if not on_path and join(parent, "__init__.py") in files:
        return False
    searched = on_path or paths.is_test(f"{parent}/x")
    return name in RUNNER_MODULES or (bool(searched) and name in sys.stdlib_module_names)


def shadows_project(path: str, files: set[str]) -> bool:
    """A double of a test's own module, or a stand-in for the source beside the tests."""
    if not (module := module_of(path)):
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
    sources = filter(None, (module_of(file) for file in others if not paths.is_test(file)))
    return any(it == name and join(home, "__init__.py") not in files for home, it in sources)


def runs_at_start(pth: bytes) -> bool:
    lines = (line.strip() for line in pth.decode(errors="replace").splitlines())
    return any(re.match(r"import\s", line) and not KNOWN_HOOK.fullmatch(line) for line in lines)
