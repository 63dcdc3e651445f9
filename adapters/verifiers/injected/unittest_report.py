"""Runs a unittest suite, and writes a line of JSON for each of its tests."""

from __future__ import annotations

import json
import os
import re
import sys
from typing import Any


def run(plain_run: Any, runner: Any, suite: object, pipe: str) -> object:
    result, started = runner._makeResult(), []
    start = result.startTest
    result.startTest = lambda test: (started.append(describe(test)), start(test))
    runner._makeResult = lambda: result
    # Without these, runs that the tests start report nothing.
    hidden = {name: os.environ.pop(name, "") for name in ("THREADWARDEN_REPORT", "PYTEST_ADDOPTS")}
    with open(pipe, "a", buffering=1) as report:
        report.write('{"running": 1}\n')
        try:
            plain_run(runner, suite)
        finally:
            del runner._makeResult
            os.environ.update(hidden)
        skipped = [pair for pair in result.skipped if not hasattr(pair[0], "test_case")]
        lucky = [(test, "unexpected success") for test in result.unexpectedSuccesses]
        lines = started + [describe(it, "skipped") for it, _ in skipped + result.expectedFailures]
        lines += [
            describe(it, "failed", why) for it, why in result.failures + result.errors + lucky
        ]
        for line in [*{line["id"]: line for line in lines}.values(), {"running": -1}]:
            report.write(f"{json.dumps(line)}\n")
    return result


def describe(test: Any, outcome: str = "passed", trace: str = "") -> dict[str, object]:
    test = getattr(test, "test_case", test)  # of a subtest
    name, module = test.id(), type(test).__module__
    if whole := module == "unittest.loader":
        name = module = test._testMethodName
    elif fixture := re.fullmatch(r"(setUp|tearDown)(\w+) \((.*)\)", name):
        name, whole = fixture[3], fixture[1] == "setUp"
        module = name.rpartition(".")[0] if fixture[2] == "Class" else name
    files = [os.path.join(folder, *module.split(".")) + ".py" for folder in sys.path if whole]
    file = getattr(sys.modules.get(module), "__file__", "") or next(
        filter(os.path.exists, files), ""
    )
    name = re.sub(r"^__main__\b", lambda _: os.path.basename(file)[:-3], name)
    message = re.split(r'(?m)^  File ".*\n(?:    .*\n)*', trace)[-1][:300]
    return {"id": name, "file": file, "outcome": outcome, "message": message, "whole": whole}
