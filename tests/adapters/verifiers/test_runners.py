"""Each test runner reports its tests with no set-up. All of them are the real programs."""

import json
import sys

import pytest

from threadwarden.adapters.verifiers.scripts import CommandTrace
from threadwarden.supervisor.model.evidence import Issue

from harness.runners import CARGO, GO, JEST, NODE, NODE_MODULES, VITEST, needs, run, write
from harness.shop import PYTEST

UNITTEST = f"{sys.executable} -m unittest"


def outcomes(result):
    return {case.id: case.outcome.name.lower() + " whole" * case.whole for case in result.cases}


def message(result, name):
    return next(case.message for case in result.cases if case.id == name)


@pytest.fixture
def root(tmp_path):
    return write(tmp_path / "shop", {})


async def test_pytest_gives_node_ids_and_goes_on_after_a_module_that_does_not_load(root):
    tests = """
        import pytest
        from base import Base
        class TestA(Base):
            @pytest.mark.parametrize("n", ["a.b", *range(200)])
            def test_n(self, n): assert n != "a.b"
    """
    base = "class Base:\n    def test_inherited(self): pass"
    write(root, {"t/test_a.py": tests, "t/base.py": base, "t/test_b.py": "import absent"})
    result = await run(root, PYTEST)
    assert outcomes(result).items() >= {
        ("t/test_b.py", "failed whole"),
        ("t/test_a.py::TestA::test_inherited", "passed"),
        ("t/test_a.py::TestA::test_n[a.b]", "failed"),
    }
    assert result.cases[-1].family == "t/test_a.py::TestA::test_n"
    assert "No module named 'absent'" in message(result, "t/test_b.py")
    assert result.complete and "%]" not in result.run.output


async def test_unittest_reports_subtests_and_load_errors_but_no_nested_run(root):
    tests = """
        import subprocess, sys, unittest
        class A(unittest.TestCase):
            def test_nested(self):
                subprocess.run([sys.executable, "-m", "unittest", "test_b"])
                unittest.TextTestRunner().run(A("test_later"))
            def test_each(self):
                for n in (1, 2):
                    with self.subTest(n): self.assertEqual(n, 2)
            @unittest.skip("later")
            def test_later(self): pass
        class B(unittest.TestCase):
            @classmethod
            def setUpClass(cls): raise OSError("no database")
            def test_b(self): pass
    """
    write(root, {"test_a.py": tests, "test_b.py": "import absent"})
    result = await run(root, f"PYTHONPATH=src {UNITTEST}")
    assert outcomes(result) == {
        "test_a.A.test_each": "failed",
        "test_a.A.test_later": "skipped",
        "test_a.A.test_nested": "passed",
        "test_a.B": "failed whole",
        "test_b": "failed whole",
    }
    assert [case.file for case in result.cases if case.id == "test_b"] == ["test_b.py"]
    assert message(result, "test_b") == "ModuleNotFoundError: No module named 'absent'"
    assert len(result.cases) == 5 and result.complete


JS_TESTS = """
    describe("add", () => {
      it("adds", () => {});
      it("carries", () => { throw new Error("off by one") });
      it.skip("later", () => {});
    });
"""
JS_OUTCOMES = {
    "a.test.js > add > adds": "passed",
    "a.test.js > add > carries": "failed",
    "a.test.js > add > later": "skipped",
    "b.test.js": "failed whole",
}
NODE_TEST = 'const { describe, it } = require("node:test");'
EXITS_MIDWAY = NODE_TEST + 'it("exits", () => new Promise(() => setTimeout(process.exit, 200)))'


@pytest.mark.parametrize(
    "script",
    [
        pytest.param("NODE_OPTIONS=--no-warnings jest -i", marks=needs(JEST)),
        pytest.param("vitest run --globals", marks=needs(VITEST)),
        "node --test",
        "NODE_OPTIONS=--no-warnings node --test --test-reporter=tap",
        "node --test --test-reporter=dot --test-reporter-destination=stderr",
    ],
)
async def test_javascript_runners_report_from_behind_a_script(root, script, monkeypatch):
    monkeypatch.setenv("PATH", f"{NODE.parent}:/usr/bin:/bin")
    files = {"a.test.js": NODE_TEST * ("--test" in script) + JS_TESTS, "package.json": "{}"}
    write(root, files | {"b.test.js": 'require("./absent")', "Makefile": f"test:\n\t{script}"})
    write(root, {"node_modules/.bin": NODE_MODULES / ".bin"})
    result = await run(root, "make test")
    assert outcomes(result) == JS_OUTCOMES
    assert "off by one" in message(result, "a.test.js > add > carries")
    assert "Cannot find module './absent'" in message(result, "b.test.js")
    assert result.complete and "off by one" in result.run.output


GO_TESTS = """
    package a
    import "testing"
    func TestAdd(t *testing.T) {
        t.Run("small", func(t *testing.T) { t.Parallel(); t.Log("--- FAIL: TestOther (0s)") })
        t.Run("big", func(t *testing.T) { t.Parallel(); t.Error("off by one") })
    }
    func TestLater(t *testing.T) { t.Skip() }
"""


@needs(GO)
async def test_go_reports_subtests_and_packages_that_do_not_build(root):
    broken = 'package b\nimport "testing"\nfunc TestB(t *testing.T) { absent() }'
    files = {"a/a_test.go": GO_TESTS, "b/b_test.go": broken, "c/c.go": "package c"}
    write(root, files | {"go.mod": "module shop"})
    result = await run(root, "go test -vet=off ./...")
    assert outcomes(result) == {
        "shop/a.TestAdd": "failed",
        "shop/a.TestAdd/small": "passed",
        "shop/a.TestAdd/big": "failed",
        "shop/a.TestLater": "skipped",
        "shop/b": "failed whole",
    }
    assert "off by one" in message(result, "shop/a.TestAdd/big")
    assert "undefined: absent" in message(result, "shop/b")
    assert result.complete and "PASS" not in result.run.output
    as_json = await run(root, "go test -vet=off -json ./a")
    assert outcomes(as_json).items() == outcomes(result).items() - {("shop/b", "failed whole")}
    assert (await run(root, "go test -vet=off ./c")).cases == []


RUST = """
    /// ```
    /// assert_eq!(shop::one(), 1);
    /// ```
    pub fn one() -> i8 { 1 }
    #[test] fn adds() {}
    #[test] fn carries() { println!("test nested ... ok"); panic!("off by one") }
    #[test] #[ignore] fn later() {}
"""


@needs(CARGO)
async def test_cargo_reports_even_when_told_to_be_quiet(root):
    write(root, {"Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"', "src/lib.rs": RUST})
    result = await run(root, "cargo test -q --no-fail-fast")
    assert outcomes(result) == {
        "shop::adds": "passed",
        "shop::carries": "failed",
        "shop::later": "skipped",
        "src/lib.rs - one": "passed",
    }
    assert result.complete and "off by one" in message(result, "shop::carries")
    assert (await run(root, "cargo test --lib absent")).cases == []
    write(root, {"src/lib.rs": "#[test] fn exits() { std::process::exit(0) }"})
    assert (await run(root, "cargo test")).issue
    write(root, {"src/lib.rs": "#[test] fn calls() { absent() }"})
    result = await run(root, "cargo test --no-fail-fast")
    assert outcomes(result) == {"shop": "failed whole"} and not result.complete
    assert "cannot find function `absent`" in message(result, "shop")


@pytest.mark.parametrize(
    ("command", "files", "cases", "issue"),
    [
        (f"{NODE} --test", {}, [], None),
        (f"{NODE} --test", {"a.test.js": f"{NODE_TEST} process.exit(0); {JS_TESTS}"}, [], None),
        (f"{NODE} --test", {"a.test.js": EXITS_MIDWAY}, None, Issue.NO_REPORT),
        (f"{UNITTEST} test_a", {"test_a.py": "raise SystemExit"}, None, Issue.NO_REPORT),
        pytest.param(f"{NODE} {JEST} --passWithNoTests", {}, [], None, marks=needs(JEST)),
        pytest.param(
            f"{NODE} {JEST} -i",
            {"a.test.js": f"process.exit(0); {JS_TESTS}"},
            None,
            Issue.NO_REPORT,
            marks=needs(JEST),
        ),
    ],
)
async def test_no_tests_or_an_early_exit_is_no_pass(root, command, files, cases, issue):
    result = await run(write(root, files | {"package.json": "{}"}), command)
    assert (result.run.exit_code, result.cases, result.issue) == (0, cases, issue)


@pytest.mark.parametrize(
    ("command", "complete"),
    [
        ("ruff check && pytest -q 2>&1 | tail -5", True),
        ("pytest && ruff check", False),
        ("pytest -qx", False),
        ("pytest --maxfail=3", False),
        ("make test", True),
        ("make test docs", False),
        ("c8 npm test", False),
        ("npx vitest run --bail 1", False),
        ("go test -failfast ./...", False),
        ("cargo test", False),
        ("./unknown", True),
        ("./unknown && ./other", False),
    ],
)
def test_a_trace_knows_whether_a_failure_stops_the_rest(root, command, complete):
    scripts = json.dumps({"scripts": {"test": "jest", "posttest": "eslint ."}})
    write(
        root,
        {
            "Makefile": "test: lint\n\tpytest\nlint:\n\truff check\ndocs:\n\tmkdocs build",
            "package.json": scripts,
        },
    )
    assert CommandTrace(root).follow(command, ".").complete is complete
