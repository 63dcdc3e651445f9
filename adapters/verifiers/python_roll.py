"""The tests that a Python file defines, for when the baseline cannot be asked."""

import ast
import re

from .python_code import Function, parse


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
