"""Which files on disk belong in a tree, whatever the agent does to the ignore rules."""

from collections.abc import Callable

from . import paths
from .git import join, split

CACHES = [f"--exclude={name}" for name in f"{paths.CACHE_FOLDERS} {paths.CACHE_FILES}".split()]
# No ignore rule hides these, except in folders where no runner looks.
NEVER_HIDDEN = "*.py *.pyc *_test.go __mocks__ .gitignore *[Mm]akefile"
NOT_SEARCHED = [f"--exclude={name}/" for name in (".*", "build", "dist")]
FEW = 100  # places to name; with more, git is quicker to look everywhere

Git = Callable[..., bytes]
_never_hidden = paths.named(f"{NEVER_HIDDEN} {paths.RUNNER_FILES} {paths.SHARED_FILES}")


def left_out(git: Git) -> list[str]:
    """What is on disk and not in the index, caches aside. A whole folder is one entry."""
    return split(git("ls-files", "-z", "--others", "--directory", *CACHES))


def newcomers(git: Git, places: list[str], excludes: list[str]) -> set[str]:
    if not places:
        return set()
    within = ["--", *(f":(literal){place}" for place in places)] if len(places) <= FEW else []
    others = ("ls-files", "-z", "--others", *CACHES, *(f"--exclude={it}" for it in excludes))
    found = set(split(git(*others, "--exclude-standard", *within)))
    entered: set[str] = set()
    while nested := {path for path in found if path.endswith("/")} - entered:
        entered |= nested
        _enter(git, nested)
        found.update(split(git(*others, "--exclude-standard", *within)))
    ignored = set(split(git(*others, *NOT_SEARCHED, *within))) - found
    found.update(path for path in ignored if _never_hidden(path) and not path.endswith("/"))
    return (found - entered) | {_placeholder(folder) for folder in entered}


def _enter(git: Git, repositories: set[str]) -> None:
    """Git looks into a nested repository only if the index has a file there."""
    blob = git("hash-object", "-w", "--stdin").decode().strip()
    entries = (f"100644 {blob}\t{_placeholder(folder)}" for folder in repositories)
    git("update-index", "-z", "--index-info", stdin=join(entries))


def _placeholder(folder: str) -> str:
    return f"{folder}.threadwarden-entry"
