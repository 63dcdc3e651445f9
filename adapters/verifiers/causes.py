"""Tells whether tests fail for want of something on this machine, and so not by the work."""

import re
from pathlib import Path
from posixpath import basename

from ...supervisor.model.evidence import Finding, Issue
from .runner import Result
from .scripts import read_text

MISSING_PACKAGE = re.compile(
    r"""(?:No module named|Cannot find (?:module|package)) ['"]((?:@[\w-]+/)?[\w-]+)['"]"""
)
NO_NETWORK = re.compile(
    r"Temporary failure in name resolution|Name or service not known|nodename nor servname|"
    r"[Nn]etwork is unreachable|ENOTFOUND|EAI_AGAIN|ENETUNREACH|no such host|Could not resolve host"
)
LFS_POINTER = "version https://git-lfs"


def missing_on_machine(
    root: Path, files: list[str], result: Result, tests: set[str], before: Result | None
) -> Finding | None:
    """Return a cause that explains all of these failures. `before` is the baseline's run."""
    if not (messages := [result.failed[test].message for test in sorted(tests)]):
        return None
    if all(map(NO_NETWORK.search, messages)):
        return Finding(Issue.NO_NETWORK, result.run.command)
    absent = _not_fetched(root, files, messages)
    if all(LFS_POINTER in each or absent.keys() & _words(each) for each in messages):
        named = sorted(absent.keys() & _words(messages[0]))
        return Finding(Issue.NOT_FETCHED, absent[named[0]] if named else "")
    earlier = " ".join(case.message for case in before.failed.values()) if before else ""
    lacking, found = MISSING_PACKAGE.findall(earlier), list(map(MISSING_PACKAGE.search, messages))
    packages = [each[1] for each in found if each and each[1] in lacking]
    if len(packages) == len(messages):
        return Finding(Issue.NO_ENVIRONMENT, "" if result.run.hidden else packages[0])
    return None


def _not_fetched(root: Path, files: list[str], messages: list[str]) -> dict[str, str]:
    """Map the names of empty submodules and of LFS pointers to their paths."""
    declared = re.findall(r"(?m)^\s*path\s*=\s*(.*\S)", read_text(root / ".gitmodules"))
    paths = [path for path in declared if not (root / path / ".git").exists()]
    words = _words(" ".join(messages))
    named = (path for path in files if basename(path) in words)
    paths += [path for path in named if read_text(root / path).startswith(LFS_POINTER)]
    return {basename(path): path for path in paths}


def _words(text: str) -> set[str]:
    return {*re.findall(r"[\w.-]+", text), *re.findall(r"[\w-]+", text)}
