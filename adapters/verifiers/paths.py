"""Classifies a repository's paths: tests, code, caches, settings and installed packages."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from posixpath import basename, normpath, splitext

Matcher = Callable[[str], object]

CACHE_FOLDERS = (
    "__pycache__ .pytest_cache .mypy_cache .ruff_cache .hypothesis .tox .nox .cache .gradle "
    ".nyc_output htmlcov node_modules site-packages"
)
CACHE_FILES = ".coverage .coverage.* coverage.xml lcov.info .DS_Store .eslintcache *.swp"
TESTS = (
    "**/tests/** **/test/** **/__tests__/** **/spec/** **/testdata/** **/__snapshots__/** "
    "**/test_*.py **/tests.py **/*_test.* **/*_spec.rb **/*.test.* **/*.spec.*"
)
# Wherever they are, these files decide which tests run or how.
RUNNER_FILES = (
    "conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml noxfile.py sitecustomize.py "
    "usercustomize.py *.pth jest.config.* jest.setup.* vitest.config.* vitest.workspace.* "
    "vitest.setup.* setupTests.* .mocharc* karma.conf.* playwright.config.* .rspec phpunit.xml*"
)
# These files hold a test runner's settings among others.
SHARED_FILES = "pyproject.toml setup.cfg tox.ini package.json .npmrc vite.config.* entry_points.txt"
CODE = (
    ".py .pyi .js .jsx .mjs .cjs .ts .tsx .mts .cts .go .rs .java .kt .scala .cs .swift .c .h .cc "
    ".cpp .hpp .rb .php .sh .ex .exs .lua .dart .vue .svelte"
)
ENV_PARTS = ("bin", "lib", "lib64", "include", "share", "pyvenv.cfg", ".gitignore", "CACHEDIR.TAG")
PYTHON_RUNNER = ("*.pth", "*customize.py", "pytest.py", "pytest/*.py", "_pytest/**/*.py")
NODE_RUNNER = ("jest", "vitest", "mocha")
# The project's environment leads the checks' PATH, so a program of this name there would be run.
SYSTEM_TOOLS = ("sh", "bash", "make", "node", "npm", "npx", "go", "cargo", "git", "grep")
_CODE = frozenset(CODE.split())
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def matcher(globs: Iterable[str], folder: str = "") -> Matcher:
    """Compile globs relative to `folder`. One that matches a folder matches all that is in it."""
    anywhere, rooted = [], []
    for glob in globs:
        glob = normpath(f"{folder or '.'}/{glob}")
        if glob.startswith("**/"):
            anywhere.append(_regex(glob[3:]))
        else:
            rooted.append(".*" if glob == "." else _regex(glob))
    if anywhere:
        rooted.append(f"(?:[^/]*/)*(?:{'|'.join(anywhere)})")
    return re.compile(f"(?:{'|'.join(rooted) or '(?!)'})(?:/|\\Z)", re.DOTALL).match


def _regex(glob: str) -> str:
    parts = re.split(r"(\*\*/|\*\*|\*|\?|\[[^\]\[\\]+\])", glob)
    return "".join(
        _WILDCARDS.get(part, part.replace("[!", "[^")) if i % 2 else re.escape(part)
        for i, part in enumerate(parts)
    )


def named(names: str) -> Matcher:
    return matcher(f"**/{name}" for name in names.split())


is_cache = named(f"{CACHE_FOLDERS} {CACHE_FILES}")
is_built = named("build dist target out coverage *.egg-info")
is_test = matcher(TESTS.split())
is_runner_file = named(f"{RUNNER_FILES} __mocks__ .cargo/config* .config/nextest.toml")
is_shared_file = named(SHARED_FILES)
is_installed = named("site-packages node_modules bin/pytest .venv/bin venv/bin")


def is_test_setup(path: str) -> bool:
    return bool(is_runner_file(path) or (is_test(path) and is_code(path)))


def is_code(path: str) -> bool:
    return splitext(path)[1] in _CODE or basename(path).lower().endswith("makefile")


def virtual_envs(root: Path) -> list[Path]:
    folders = [folder for folder in root.iterdir() if folder.is_dir()]
    return list(filter(_is_virtual_env, folders + [folder / ".venv" for folder in folders]))


def _is_virtual_env(folder: Path) -> bool:
    try:
        if not (folder / "pyvenv.cfg").is_file() or folder.is_symlink():
            return False
        # The marker alone must not be enough to take a package or the tests out of sight.
        return not (is_test(f"{folder.name}/x") or (folder / "__init__.py").exists())
    except OSError:
        return False


def site_packages(envs: list[Path]) -> list[Path]:
    return [site for env in envs for site in env.glob("lib/*/site-packages")]


def installed_runner_files(root: Path, envs: list[Path]) -> list[str]:
    """List the test runners that are installed in the worktree, where the agent can edit them."""
    files = [env / "bin" / name for env in envs for name in ("pytest", *SYSTEM_TOOLS)]
    for site in site_packages(envs):
        files += [file for glob in PYTHON_RUNNER for file in site.glob(glob)]
    for name in NODE_RUNNER + SYSTEM_TOOLS:
        link = root / "node_modules/.bin" / name
        files += [link, link.resolve()] if link.exists() else []
    return [
        str(file.relative_to(root))
        for file in files
        if file.is_file() and file.is_relative_to(root) and file.parent.resolve() == file.parent
    ]
