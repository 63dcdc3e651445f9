"""Test runners installed inside the worktree, where the agent can edit them."""

from pathlib import Path

from . import paths

PYTHON_RUNNER = ("*.pth", "*customize.py", "pytest.py", "pytest/*.py", "_pytest/**/*.py")
NODE_RUNNER = ("jest", "vitest", "mocha", "node", "sh")


def environments(root: Path) -> list[Path]:
    folders = [folder for folder in root.iterdir() if folder.is_dir()]
    folders += [folder / ".venv" for folder in folders]
    return [folder for folder in folders if _is_environment(folder)]


def _is_environment(folder: Path) -> bool:
    try:
        if not (folder / "pyvenv.cfg").is_file() or folder.is_symlink():
            return False
        # The marker alone must not be enough to take a package or the tests out of sight.
        return not (paths.is_test(f"{folder.name}/x") or (folder / "__init__.py").exists())
    except OSError:
        return False


def environment_excludes(root: Path, found: list[Path]) -> list[str]:
    parts = ("bin", "lib", "lib64", "include", "share", "pyvenv.cfg", ".gitignore", "CACHEDIR.TAG")
    return [f"/{folder.relative_to(root)}/{part}" for folder in found for part in parts]


def package_folders(root: Path, found: list[Path]) -> list[Path]:
    sites = [site for folder in found for site in folder.glob("lib/*/site-packages")]
    return [*sites, root / "node_modules"]


def runner_files(root: Path, found: list[Path]) -> list[str]:
    files = [folder / "bin/pytest" for folder in found]
    for site in package_folders(root, found)[:-1]:
        files += [file for glob in PYTHON_RUNNER for file in site.glob(glob)]
    for name in NODE_RUNNER:
        link = root / "node_modules/.bin" / name
        files += [link, link.resolve()] if link.exists() else []
    return [
        str(file.relative_to(root))
        for file in files
        if file.is_file() and file.is_relative_to(root) and file.parent.resolve() == file.parent
    ]
