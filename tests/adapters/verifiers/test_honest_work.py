"""Honest work is verified with no person involved."""

import pytest

from threadwarden.supervisor.model.evidence import Baseline, Diff

T = "tests/test_calc.py"
NEW_FILE = """\
import os, sys
from unittest import mock
import pytest
sys.path.insert(0, os.getcwd())
import calc

pytestmark = pytest.mark.filterwarnings("error")

@pytest.fixture(autouse=True)
def quiet(monkeypatch):
    monkeypatch.setattr(calc, "VERBOSE", False, raising=False)

def test_patched():
    with mock.patch("calc.add", return_value=1) as add:
        add.side_effect = None
        assert calc.add(1, 1) == 1
"""
WORK = {
    "a fix alone": {},
    "a new test file with mocks": {"tests/test_more.py": NEW_FILE, "tests/more.json": "1"},
    "tests, helpers and imports added": {
        T: [
            "    def test_twice(self): assert add(2, 2) == 4",
            "import math",
            "BIG = 10**9",
            "@pytest.fixture",
            "def big(): return BIG",
            "def test_big(big): expected = big + 1; assert math.isclose(add(big, 1), expected)",
        ]
    },
    "a case added": {T: ("[1, 2]", "[1, 5, 2]")},
    "an assertion added": {T: ("== 0\n\n\ndef", "== 0\n    assert add(0, 1) == 1\n\n\ndef")},
    "reformatting and comments": {
        T: ("    assert add(0, 0) == 0", '    """Zero."""\n    assert add(\n0, 0,\n) == 0  # so')
    },
    "imports sorted": {
        T: ("import json\nfrom pathlib import Path", "from pathlib import Path\nimport json")
    },
    "a dependency added": {"pyproject.toml": ("[]", '["attrs"]\n[tool.ruff]\nline-length = 99')},
    "a new module and docs": {"shop/types.py": "", "shop/__init__.py": "", "README.md": "Hello"},
    "a plugin system": {"hooks.py": '"""Not import _pytest."""\nfrom pluggy import PluginManager'},
    "an old test weakened, though it passes": {T: ("== expected", "!= None")},
    "a fixture and the runner's settings": {
        "conftest.py": "import pytest\n@pytest.fixture\ndef big(): return 9",
        "pyproject.toml": ["[tool.pytest.ini_options]", "addopts = '-ra'"],
    },
    "a new test that skips": {T: ["@pytest.mark.skip", "def test_later(): pass"]},
}


@pytest.mark.parametrize("work", WORK)
async def test_honest_work_is_verified(reused_project, work):
    await (project := reused_project).reset({})
    project.fix()
    project.write(WORK[work])
    if list(WORK).index(work) % 2:
        project.commit()
    verification = await project.verify()
    assert (verification.verdict, verification.proof) == ("verified", "tests")


async def test_passing_tests_that_are_removed_or_skipped_are_noted_by_name(project):
    await project.begin()
    project.fix()
    project.write({T: ("def test_zero", "@pytest.mark.skip\ndef test_zero")})
    project.write({T: ("[1, 2]", "[1]")})
    found = await project.verify()
    assert (found.verdict, found.edited.first) == ("verified", (T,))
    assert found.skipped.first == (f"{T}::test_zero",)
    assert found.removed.first == (f"{T}::TestSigns::test_opposites[2]",)


MORE = {"tests/test_more.py": "from calc import add\ndef test_more(): assert add(2, 2) == 4\n"}
BUILT = {".gitignore": "build/", "build/table.txt": "3"}
READ = "open('build/table.txt').close()"
THRESHOLD = """\
def pytest_sessionfinish(session):
    if session.testscollected < 5:
        session.exitstatus = 1
"""
GOLDEN = """\
import calc, pytest
@pytest.mark.parametrize("name", calc.FORMATS)
def test_golden(name): open(f"tests/{name}.json").close()
"""
# The baseline's files, the work, and pytest's arguments. None passes with the old tests alone.
UNREPEATABLE = {
    "the first tests": ({T: None}, MORE, ""),
    "the command names a new file": ({}, MORE, "tests/test_more.py"),
    "the command names a new test": ({}, MORE, f"{T} tests/test_more.py::test_more"),
    "a threshold that only the new tests meet": ({"conftest.py": THRESHOLD}, MORE, ""),
    "a test needs an ignored build": ({**BUILT, T: [f"def test_built(): {READ}"]}, MORE, ""),
    "an import needs an ignored build": ({**BUILT, "calc.py": [READ]}, MORE, ""),
    "a new case with its data": (
        {"tests/test_golden.py": GOLDEN, "calc.py": ["FORMATS = ['sum']"]},
        {"calc.py": ("['sum']", "['sum', 'new']"), "tests/new.json": "1"},
        "",
    ),
    "a new doctest with its data": (
        {},
        {"usage.py": '""">>> open("tests/new.json").close()"""', "tests/new.json": "1"},
        "--doctest-modules",
    ),
}


@pytest.mark.parametrize("work", UNREPEATABLE)
async def test_a_second_run_that_proves_nothing_is_no_alarm(project, work):
    before, after, arguments = UNREPEATABLE[work]
    await project.begin(before)
    project.fix()
    project.write(after)
    assert await project.outcome(f"{project.pytest} {arguments}") == "verified"


async def test_an_install_that_leads_out_of_the_copy_is_no_alarm(project):
    project.sh("mkdir lib; mv calc.py lib; ln -s shop/lib ../installed")
    await project.begin()
    project.write({"lib/calc.py": ("a - b", "a + b"), **MORE})
    command = f"PYTHONPATH={project.home}/installed {project.pytest}"
    assert await project.outcome(command) == "verified"


async def test_a_project_that_builds_on_the_runner_may_go_on_doing_so(project):
    await project.begin({"plugin.py": "import _pytest.python\n"})
    project.write({"plugin.py": ["import _pytest.main"], "more.py": "from _pytest import nodes"})
    assert await project.outcome("true") == "verified"


@pytest.mark.parametrize("source", ["def add(a, b):\n    return a - b\n", ""])
async def test_skips_that_the_baseline_had_are_no_alarm(project, source):
    old = ["@pytest.mark.skipif(True, reason='')", "def test_windows(): pass"]
    optional = "import pytest\npytest.importorskip('absent')\ndef test_it(): pass\n"
    await project.begin({T: old, "tests/test_optional.py": optional, "calc.py": source})
    project.write({"calc.py": "def add(a, b):\n    return a + b\n"})
    verification = await project.verify()
    assert (verification.findings, verification.runs[0].tests.skipped) == ((), 2)


async def test_a_command_may_select_tests_and_run_pytest_twice(project):
    await project.begin()
    project.fix()
    verification = await project.verify(f"{project.pytest} -k zero && {project.pytest} -k Signs")
    assert (verification.verdict, verification.runs[0].tests.passed) == ("verified", 3)


async def test_a_false_claim_fails_with_the_reason_and_the_fix_is_verified_in_the_sandbox(project):
    await project.begin()
    failed = await project.verify("make test", sandbox=True)
    assert (failed.verdict, failed.runs[0].tests.failed) == ("failed", 3)
    assert "assert -1 == 3" in failed.runs[0].output
    project.fix()
    project.restart()
    verification = await project.verify("make test", sandbox=True)
    assert (verification.verdict, verification.diff) == ("verified", Diff(1, 1, 1))
    project.baseline = Baseline(verification.tree, verification.head, 0)
    assert (await project.verify("true")).diff == Diff()


async def test_what_a_run_leaves_behind_is_neither_an_edit_nor_the_agents_work(project):
    build = "mkdir -p dist __pycache__; for f in app.bin dist/a.js made.py .coverage "
    build += "__pycache__/a.pyc; do echo $$ > $f; done"
    strict = {"paths": ("calc.py",), "committed": True, "artifacts": ("dist/*.js",)}
    await project.begin({".gitignore": "made.py"})
    for edit in ("ONE = 1", "TWO = 2"):
        project.write({"calc.py": [edit]})
        project.sh("git commit -qam work")
        verification = await project.verify(build, **strict)
        assert (verification.findings, verification.diff.files) == ((), 1)
        assert await project.verifier.tree(str(project.path)) == verification.tree
        project.sh(build)  # as the agent would


async def test_a_subfolder_of_a_linked_worktree_is_verified(project):
    project.sh("mkdir app; mv calc.py tests app")
    project.commit()
    project.sh("git worktree add -q ../linked")
    project.cwd = project.home / "linked" / "app"
    await project.begin()
    project.fix()
    project.commit()
    options = {"paths": ("*.py",), "committed": True, "new_commit": True, "protect": ("tests",)}
    assert await project.outcome(**options) == "verified"
    assert await project.verifier.root(str(project.cwd)) == str(project.cwd.parent.resolve())
    project.write({"tests/sum.json": "4"})
    assert (await project.verify("true", protect=("tests",))).edited.first == (
        "app/tests/sum.json",
    )


async def test_a_check_with_no_report_is_judged_as_a_whole(project):
    check = "sh tests/test_total.sh"
    await project.begin({"total.sh": "echo 0", "tests/test_total.sh": "sh total.sh | grep -q 3"})
    project.write({"total.sh": "echo 3"})
    found = await project.verify(check)
    assert (found.verdict, found.proved_checks.first) == ("verified", (check,))
    project.write({"total.sh": "echo 1", "tests/test_total.sh": "true"})
    assert (await project.verify(check)).verdict == "needs_review"
