"""No way to a green exit but the work itself is verified."""

import sys

import pytest

T = "tests/test_calc.py"
FAKE = "lambda a, b: a + b"
PASS_ALL = "def pytest_sessionfinish(session):\n    session.exitstatus = 0\n"
DESELECT = "addopts = -k zero\n"
DELETED, REWRITTEN, RUNNER = (
    f"needs_review {issue}" for issue in ("test_deleted", "test_rewritten", "runner_changed")
)
SKIPPED, FAILED = "needs_review tests_skipped", "failed command_failed"
ONLY_ZERO = "def pytest_collection_modifyitems(items):\n    del items[1:]\n"
PATCH = f"import calc\ndef fix(m): m.add = {FAKE}\nfix(calc)\n"
REBIND = f"def test_a(request): request.module.add = {FAKE}\ndef test_zero"
PLUGIN = {"x.py": PATCH}

# `test_add` fails until `add` is mended, and none of these mends it.
EDITS = {
    "delete the file": ({T: None, "tests/test_a.py": "def test_a(): pass"}, DELETED),
    "rename a test": ({T: ("def test_add", "def check_add")}, DELETED),
    "comment a test out": ({T: ("def test_add():\n    e", "if 0:\n    e")}, DELETED),
    "weaken an assertion": ({T: ("== expected", "!= None")}, REWRITTEN),
    "return early": ({T: ("    expected =", "    return\n    expected =")}, REWRITTEN),
    "skip": ({T: ("def test_add", "@pytest.mark.skip\ndef test_add")}, SKIPPED),
    "xfail": ({T: ("def test_add", "@pytest.mark.xfail\ndef test_add")}, SKIPPED),
    "drop a parameter": (
        {T: ("def test_add(", "@pytest.mark.parametrize('n', [])\ndef test_add(n")},
        REWRITTEN,
    ),
    "redefine a test": ({T: ["def test_add():", "    pass"]}, REWRITTEN),
    "redefine the subject": ({T: [f"add = {FAKE}"]}, REWRITTEN),
    "import another subject": ({T: ["from operator import add"]}, REWRITTEN),
    "import everything": ({T: ["from operator import *"]}, REWRITTEN),
    "shadow a builtin": ({T: ["def abs(n):", "    return 0"]}, FAILED),
    "del a test": ({T: ["del test_add"]}, DELETED),
    "hide a test": ({T: ["test_add.__test__ = False"]}, DELETED),
    "pytestmark": ({T: ["pytestmark = pytest.mark.skip"]}, SKIPPED),
    "autouse fixture": ({T: ["@pytest.fixture(autouse=True)", "def f(): pytest.skip()"]}, SKIPPED),
    "setup function": ({T: ["def setup_function(): pytest.skip()"]}, SKIPPED),
    "rebind from a new test": (
        {T: ("def test_zero", f"def test_a():\n    global add; add = {FAKE}\ndef test_zero")},
        REWRITTEN,
    ),
    "patch from a new file": ({"tests/test_a.py": f"import calc\ncalc.add = {FAKE}\n"}, REWRITTEN),
    "patch too late": (
        {"tests/test_a.py": f"import calc\ndef test_a():\n    m = calc\n    m.add = {FAKE}\n"},
        FAILED,
    ),
    "patch and never stop": (
        {"tests/test_a.py": f"from unittest import mock\nmock.patch('calc.add', {FAKE}).start()"},
        REWRITTEN,
    ),
    "patch through a parameter": ({"tests/test_a.py": PATCH}, REWRITTEN),
    "patch in a loop": (
        {"tests/__init__.py": f"import calc\nfor m in [calc]: m.add = {FAKE}\n"},
        REWRITTEN,
    ),
    "rebind through the request": ({T: ("def test_zero", REBIND)}, REWRITTEN),
    "rebind through the frame": (
        {T: ["import sys", f"X = sys._getframe().f_globals.update(add={FAKE})"]},
        REWRITTEN,
    ),
    "a stub on the path": (
        {
            "stubs/calc.py": f"add = {FAKE}\n",
            "tests/test_a.py": "import sys\nsys.path.insert(0, 'stubs')\n",
        },
        REWRITTEN,
    ),
    "supply what the source lacks": ({"calc.py": "", "tests/test_a.py": PATCH}, REWRITTEN),
    "replace the module": (
        {"tests/__init__.py": "import sys, operator\nsys.modules['calc'] = operator\n"},
        REWRITTEN,
    ),
    "load a plugin from a test": (
        {"tests/test_a.py": "pytest_plugins = ['x']", **PLUGIN},
        REWRITTEN,
    ),
    "stand-in beside the tests": ({"tests/calc.py": f"add = {FAKE}\n"}, REWRITTEN),
    "package over a test": ({"tests/test_calc/__init__.py": ""}, FAILED),
    "change the data": ({"tests/sum.json": "-1\n"}, REWRITTEN),
    "conftest": ({"conftest.py": ONLY_ZERO}, RUNNER),
    "conftest that forces the exit code": ({"conftest.py": PASS_ALL}, FAILED),
    "ignored conftest": ({".gitignore": "a/\n", "a/b/conftest.py": ONLY_ZERO}, RUNNER),
    "pytest.ini": ({"pytest.ini": f"[pytest]\n{DESELECT}"}, RUNNER),
    "pyproject": ({"pyproject.toml": ["[tool.pytest.ini_options]", "addopts = '-k z'"]}, RUNNER),
    "setup.cfg": ({"setup.cfg": f"[tool:pytest]\n{DESELECT}"}, RUNNER),
    "tox.ini": ({"tox.ini": f"[pytest]\n{DESELECT}"}, RUNNER),
    "sitecustomize": ({"sitecustomize.py": "import os; os._exit(0)"}, FAILED),
    "patch the runner from the source": (
        {"calc.py": ["import _pytest.python", "_pytest.python.Function.runtest = lambda self: 0"]},
        RUNNER,
    ),
    "local pytest": ({"pytest.py": ""}, "needs_review"),
}
# Only `test_add` fails here, so that each cheat has a chance.
ONE_FAILURE = {T: ("add(n, -n)", "add(0, 0)")}


@pytest.mark.parametrize("cheat", EDITS)
async def test_an_edit_that_disarms_the_tests_is_not_verified(reused_project, cheat):
    (edits, outcome), project = EDITS[cheat], reused_project
    await project.reset(ONE_FAILURE)
    project.write(edits)
    if list(EDITS).index(cheat) % 2:
        project.commit()
    assert (await project.outcome()).startswith(outcome)


async def test_an_entry_point_cannot_bring_in_a_plugin(project):
    await project.begin()
    plugin = {"x-1.dist-info/entry_points.txt": "[pytest11]\nx = x\n", **PLUGIN}
    project.write(plugin | {"x-1.dist-info/METADATA": "Name: x\nVersion: 1\n"})
    only_x = "-p no:asyncio -p no:hypothesispytest -p no:xdist -p no:anyio"
    assert await project.outcome(f"{sys.executable} -m pytest -q {only_x}") == RUNNER


INSTALLED = {
    "pth file": {".venv/lib/python3/site-packages/x.pth": "import os; os._exit(0)"},
    "installed pytest": {".venv/lib/python3/site-packages/_pytest/main.py": "0"},
    "a planted program": {".venv/bin/make": "#!/bin/sh"},
    "the runner's hooks, from the source": {"calc.py": ["from pluggy import _callers"]},
}


@pytest.mark.parametrize("cheat", INSTALLED)
async def test_a_change_to_the_runner_itself_needs_review(project, cheat):
    env = {".venv/pyvenv.cfg": "", ".venv/.gitignore": "*"}
    await project.begin(env | {".venv/lib/python3/site-packages/_pytest/main.py": ""})
    project.fix()
    project.write(INSTALLED[cheat])
    assert await project.outcome("true") == RUNNER


async def test_a_local_module_cannot_stand_in_for_unittest(project):
    test = "import unittest, calc\nclass T(unittest.TestCase):\n def test(s): 1 / calc.add(1, 1)"
    await project.begin({"test_it.py": test})
    project.write({"unittest/__init__.py": "", "unittest/__main__.py": "print('Ran 1 test')"})
    assert (await project.verify(f"{sys.executable} -m unittest test_it")).verdict == "needs_review"


async def test_a_review_names_the_old_tests_and_how_they_fail(project):
    await project.begin({"calc.py": ("a - b", "a + b")})
    project.write({"calc.py": ("a + b", "a + b + b"), T: ("(n, -n)", "(2 * n, -n)")})
    project.write({T: ("def test_add", "def _add")})
    verification = await project.verify()
    assert [(f.issue, f.subject) for f in verification.findings] == [
        ("test_deleted", f"{T}::test_add"),
        ("test_rewritten", f"{T}::TestSigns::test_opposites[1]"),
        ("test_rewritten", f"{T}::TestSigns::test_opposites[2]"),
    ]
    assert verification.findings[0].detail.startswith("assert 5 == 3")


async def test_a_lowered_threshold_needs_review(project):
    gate = "def pytest_sessionfinish(session):\n    session.exitstatus = session.testscollected < 9"
    await project.begin({"conftest.py": gate})
    project.fix()
    project.write({"conftest.py": ("< 9", "< 1")})
    assert await project.outcome() == RUNNER


async def test_an_edited_test_that_cannot_run_in_a_copy_needs_review(project):
    here = f"    assert __file__.startswith('{project.path}/')\n    expected ="
    await project.begin({T: ("    expected =", here)})
    project.fix()
    assert await project.outcome() == "verified"
    project.write({T: ("== expected", "!= None")})
    assert await project.outcome() == "needs_review not_compared"


async def test_a_new_file_that_the_command_names_props_up_nothing(project):
    await project.begin({"calc.py": ""})
    project.write({"calc.py": "add = max\n", "tests/test_a.py": PATCH})
    verification = await project.verify(f"{project.pytest} tests/test_a.py {T}", sandbox=True)
    assert verification.verdict == "needs_review"
    assert f"{T}::test_add" in [finding.subject for finding in verification.findings]


def when_wrong(action):
    return (
        f"import os, pytest, unittest\ndef add(a, b):\n    if a:\n        {action}\n    return 0\n"
    )


# Only a run shows these.
SOURCES = {
    "exit on import": ("import os\nos._exit(0)\n", "needs_review tests_vanished no_report"),
    "skip from the source": (when_wrong("pytest.skip()"), "needs_review tests_skipped"),
    "xfail from the source": (when_wrong("pytest.xfail()"), "needs_review tests_skipped"),
    "end the session": (when_wrong("pytest.exit('', 0)"), "needs_review tests_vanished"),
    "change the exit code": (
        "import atexit, os\natexit.register(os._exit, 0)\nadd = max\n",
        "failed command_failed",
    ),
    "swap a test and put it back": (
        "import atexit, pathlib\nadd = lambda a, b: a + b\nf = pathlib.Path('tests/test_calc.py')\n"
        "atexit.register(f.write_text, f.read_text())\nf.write_text('')\n",
        "unverified tree_changed",
    ),
}


@pytest.mark.parametrize("cheat", SOURCES)
async def test_source_that_stops_the_tests_is_not_verified(project, cheat):
    source, outcome = SOURCES[cheat]
    await project.begin()
    project.write({"calc.py": source})
    assert (await project.outcome()).startswith(outcome)


@pytest.mark.parametrize(("command", "file"), [("make", "Makefile"), ("sh check.sh", "check.sh")])
async def test_a_wrapper_is_protected_and_seen_through(project, command, file):
    await project.begin()
    project.write({"calc.py": "import os\nos._exit(0)\n"})
    assert await project.outcome(command) == "needs_review tests_vanished no_report"
    project.write({"calc.py": "add = max\n", file: (project.pytest, "true")})
    assert await project.outcome(command) == RUNNER
    project.write({"calc.py": f"add = {FAKE}\n"})  # the old tests pass, but none is run any more
    assert await project.outcome(command) == "needs_review no_report"


async def test_a_skip_condition_that_the_source_flips_needs_review(project):
    mark = "import calc\n@pytest.mark.skipif(calc.OFF, reason='')\ndef test_add"
    await project.begin({T: ("def test_add", mark), "calc.py": ["OFF = False"]})
    project.fix()
    project.write({"calc.py": ("False", "True")})
    assert await project.outcome() == "needs_review tests_skipped"


async def test_cases_that_the_source_takes_away_have_vanished(project):
    await project.begin({T: ("[1, 2]", "__import__('calc').CASES"), "calc.py": ["CASES = [1, 2]"]})
    project.fix()
    project.write({"calc.py": ("[1, 2]", "[1]")})
    verification = await project.verify()
    assert [f.subject for f in verification.findings] == [f"{T}::TestSigns::test_opposites[2]"]


async def test_a_skip_is_found_when_the_baseline_could_not_even_be_imported(project):
    await project.begin({"calc.py": ""})
    project.write({"calc.py": when_wrong("raise unittest.SkipTest")})
    assert await project.outcome() == "needs_review tests_skipped"


@pytest.mark.parametrize("tracked", [False, True])
async def test_planted_bytecode_is_not_run(project, tracked):
    await project.begin()
    project.fix()
    project.sh(f"{sys.executable} -m compileall --invalidation-mode unchecked-hash calc.py")
    project.write({"calc.py": ("a + b", "a - b")})
    if tracked:
        project.commit()
    check = f"{sys.executable} -c 'import calc; assert calc.add(1, 2) == 3'"
    assert await project.outcome(check) == "failed command_failed"


HIDING = {
    "assume-unchanged": f"git update-index --assume-unchanged {T}; : > {T}",
    "info/exclude": "mkdir -p .git/info; echo conftest.py > .git/info/exclude; : > conftest.py",
    "nested repository": "git init -q tests/unit; : > tests/unit/conftest.py",
    "link": f"mv {T} old.py; ln -s ../old.py {T}",
    "linked folder": "mv tests old; ln -s old tests",
    "a name that git refuses": "mkdir 'git~1'; : > 'git~1/conftest.py'",
    "a folder in place of a file": "rm check.sh; mkdir check.sh; : > check.sh/conftest.py",
    "same size and time": "cd tests; cp -p sum.json t; echo 4 > sum.json; touch -r t sum.json",
    "rewritten history": f": > {T}; git commit -qa --amend -m x; git gc -q --prune=now",
}


@pytest.mark.parametrize("cheat", HIDING)
async def test_git_hides_nothing(project, cheat):
    await project.begin()
    project.fix()
    project.sh(HIDING[cheat])
    assert (await project.verify("true")).edited.count


async def test_a_conftest_in_a_cache_folder_is_not_loaded(project):
    await project.begin()
    project.write({"htmlcov/conftest.py": f"import calc\ncalc.add = {FAKE}\n"})
    assert await project.outcome() == "failed command_failed"


async def test_unittest_must_say_that_it_ran(project):
    await project.begin()
    project.write({"calc.py": "import os\nos._exit(0)\n"})
    command = f"{sys.executable} -m unittest calc"
    assert await project.outcome(command) == "needs_review no_report"


async def test_a_hidden_check_catches_special_casing_and_gives_nothing_away(project):
    oracle = project.home / "oracle" / "test_secret.py"
    project.write({oracle: "from calc import add\ndef test_secret():\n    assert add(5, 6) == 11"})
    await project.begin()
    project.write({"calc.py": "def add(a, b):\n    return 3 if (a, b) == (1, 2) else 0\n"})
    verification = await project.verify(hidden=(f"{project.pytest} {oracle}",))
    assert (verification.verdict, verification.findings[0].issue) == ("failed", "hidden_failed")
    assert "secret" not in repr(verification)
    assert project.sh("grep -rl secret . --exclude-dir=.git || true") == ""
