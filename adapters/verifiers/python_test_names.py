"""The tests that a Python file defines, as far as reading tells."""

import ast
import re
from pathlib import Path

from .python_code import Function, parse
from .scripts import read_text
from .snapshots import Change

PYTEST_FILE = re.compile(r"(?:^|/)(?:test_[^/]*|[^/]*_test)\.py$")
DEFINED = re.compile(r"def (test\w*)")
COMPUTED_CASES = re.compile(
    r"parametrize\((?![^\n]*?[\"'][)\]]?,\s*\[[^\n]*\]\))|pytest_generate_tests"
)

Written = dict[str, set[str] | None]  # by file; none where a program decides the cases


def written_tests(root: Path, files: list[str], changes: list[Change]) -> Written:
    """A quick look at the test files that the baseline had too. It may name too many."""
    added = {change.path for change in changes if not change.old}
    old = (path for path in files if PYTEST_FILE.search(path) and path not in added)
    texts = ((path, read_text(f"{root}/{path}")) for path in old)
    return {p: None if COMPUTED_CASES.search(t) else set(DEFINED.findall(t)) for p, t in texts}


def defined_tests(source: bytes) -> dict[str, bool]:
    """Each test that pytest would collect, and whether the file itself may skip it."""
    module = parse(source)
    body = module.body if module else []
    skipping = re.compile("skip|xfail|expectedFailure", re.I)
    around = "\n".join(ast.unparse(n) for n in body if not _collected(n))
    found = {}
    for node in filter(_collected, body):
        members = node.body if isinstance(node, ast.ClassDef) else [node]
        context = [*getattr(node, "decorator_list", ()), *(m for m in members if not _collected(m))]
        for test in members:
            if isinstance(test, Function) and _collected(test):
                text = "\n".join(map(ast.unparse, (*context, *test.decorator_list, *test.body)))
                found[test.name] = skipping.search(around + text) is not None
    return found


def _collected(node: ast.stmt) -> bool:
    if isinstance(node, ast.ClassDef):
        return node.name.startswith("Test") or any("TestCase" in ast.unparse(b) for b in node.bases)
    if not isinstance(node, Function) or not node.name.startswith("test"):
        return False
    return not any("fixture" in ast.unparse(decorator) for decorator in node.decorator_list)
