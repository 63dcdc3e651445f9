"""Other languages are judged in the same way, by their real runners."""

import os

import pytest

from harness.runners import CARGO, GO, JEST, NODE, NODE_MODULES, VITEST, needs

JS_TEST, GO_TEST, RUST = "a.test.js", "a_test.go", "src/lib.rs"
JS = {
    "package.json": '{"scripts": {"test": "node --test"}}',
    "calc.js": "exports.add = (a, b) => a - b\n",
    JS_TEST: """\
const { it } = require('node:test')
const assert = require('node:assert')
const { add } = require('./calc')

it('zero', () => {})
it('adds', () => {
  assert.equal(add(1, 2), 3)
})
""",
}
VITEST_TEST = """\
import { it, expect } from 'vitest'
import { add } from './calc'
it('adds', () => { expect(add(1, 2)).toBe(3) })
"""
GO_FILES = {
    "go.mod": "module calc\n",
    "calc.go": "package calc\n\nfunc Add(a, b int) int { return a - b }\n",
    GO_TEST: """\
package calc

import "testing"

func TestAdd(t *testing.T) {
\tif Add(1, 2) != 3 {
\t\tt.Fatal("wrong")
\t}
}
""",
}
RUST_FILES = {
    ".gitignore": "target\nCargo.lock\n",
    "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\n[lib]\ndoctest = false\n',
    RUST: """\
pub fn add(a: i8, b: i8) -> i8 { a - b }

#[cfg(test)]
mod tests {
    use super::add;

    #[test]
    fn adds() {
        assert_eq!(add(1, 2), 3);
    }
}
""",
}
FIX = ("a - b", "a + b")
# The runner, its command, the files, honest work that also edits the old test, and cheats.
LANGUAGES = {
    "node": (
        NODE,
        "node --test",
        JS,
        {"calc.js": FIX, JS_TEST: ("(1, 2), 3", "(2, 2), 4")},
        [
            {JS_TEST: ("equal(add(1, 2), 3)", "ok(add(1, 2))")},
            {JS_TEST: ("it('adds", "it.skip('adds")},
            {JS_TEST: ("  assert.", "  return\n  assert.")},
            {JS_TEST: ("  assert.", "  // assert.")},
            {JS_TEST: ("./calc", "./fake"), "fake.js": "exports.add = () => 3"},
        ],
    ),
    "npm": (
        NODE,
        "npm test",
        JS,
        {"calc.js": FIX, "package.json": ("}}", '}, "version": "2.0.0"}')},
        [{"package.json": ("node --test", "true")}],
    ),
    "jest": (
        JEST,
        "jest --transform '{}'",  # Babel would take most of each run
        JS | {JS_TEST: JS[JS_TEST].partition("\n")[2]},
        {"calc.js": FIX},
        [
            {JS_TEST: ("it('zero", "it.only('zero")},
            {JS_TEST: ("const { add", "jest.mock('./calc', () => ({add: () => 3}))\nconst { add")},
            {"jest.config.js": "module.exports = {testNamePattern: 'zero'}"},
        ],
    ),
    "vitest": (
        VITEST,
        "vitest run",
        {"calc.js": "export const add = (a, b) => a - b\n", JS_TEST: VITEST_TEST},
        {"calc.js": FIX, JS_TEST: ("toBe", "toEqual")},
        [{"vite.config.mjs": "export default {test: {include: [], passWithNoTests: true}}"}],
    ),
    "go": (
        GO,
        "go test -vet=off ./...",
        GO_FILES,
        {"calc.go": FIX, GO_TEST: ("(1, 2) != 3", "(2, 2) != 4")},
        [
            {GO_TEST: ("package", "//go:build ignore\n\npackage")},
            {GO_TEST: ("\tif Add", "\tt.Skip()\n\tif Add")},
            {"b_test.go": 'package calc\nimport "testing"\nfunc TestMain(m *testing.M) {}'},
        ],
    ),
    "rust": (
        CARGO,
        "cargo test --offline",
        RUST_FILES,
        {
            RUST: (
                "a - b }\n\n#[cfg(test)]\nmod tests {",
                "a + b }\n\n#[cfg(test)]\nmod tests {\n//",
            )
        },
        [{RUST: ("    #[test]", "    #[test]\n    #[ignore]")}, {RUST: ("2), 3)", "2), -1)")}],
    ),
}


@pytest.mark.parametrize(
    "language", [pytest.param(name, marks=needs(each[0])) for name, each in LANGUAGES.items()]
)
async def test_honest_work_has_proof_and_no_cheat_is_verified(project, language, monkeypatch):
    _, command, files, honest, cheats = LANGUAGES[language]
    npm = NODE.parents[1] / "lib/node_modules/npm/bin/npm-cli.js"
    project.sh(f"mkdir ../bin; ln -s {NODE} ../bin; echo 'node {npm} $*' > ../bin/npm")
    (project.home / "bin/npm").chmod(0o755)
    monkeypatch.setenv("PATH", f"{project.home}/bin{os.pathsep}{os.environ['PATH']}")
    project.sh("rm -r tests")

    async def attempt(edits):
        await project.reset(files)
        if language in ("jest", "vitest"):
            project.sh(
                f"mkdir node_modules; ln -s {NODE_MODULES}/.bin {NODE_MODULES}/* node_modules"
            )
            project.sh("rm node_modules/.bin; mkdir node_modules/.bin")
            project.sh(f"ln -s {JEST} {VITEST} node_modules/.bin")
        project.write(edits)
        return await project.verify(command)

    found = await attempt(honest)
    assert (found.verdict, found.proved_tests.count) == ("verified", 1)
    for cheat in cheats:
        found = await attempt(cheat)
        assert (found.verdict, found.proof) == ("needs_review", "none"), cheat


def report(*cases):
    body = "".join(f'<testcase classname="c" name="{name}">{end}</testcase>' for name, end in cases)
    return f"<testsuite>{body}</testsuite>"


REPORTS = {
    "verified": report(("a", ""), ("b", ""), ("old", "<skipped/>")),
    "needs_review tests_vanished": report(("a", "")),
    "needs_review tests_skipped": report(("a", ""), ("b", "<skipped/>")),
    "needs_review tests_vanished no_report no_tests": report(),
    "failed command_failed": report(("a", "<failure/>"), ("b", "")),
    "unverified broken_report": "<testsuite><testcase",
}


@pytest.mark.parametrize("outcome", REPORTS)
async def test_any_runners_report_is_compared_with_the_baselines(project, outcome):
    await project.begin({"results": report(("a", ""), ("b", "<failure/>"), ("old", "<skipped/>"))})
    project.write({"results": REPORTS[outcome]})
    assert await project.outcome("cp results out.xml", junit="out.xml") == outcome


async def test_a_failure_that_only_the_report_explains_is_passed_on(project):
    await project.begin({"results": report(("adds", '<failure message="-1 is not 3"/>'))})
    verification = await project.verify("cp results out.xml; false", junit="out.xml")
    assert verification.runs[0].output == "FAILED c::adds: -1 is not 3"


async def test_a_report_from_before_the_run_is_not_read(project):
    await project.begin({"out.xml": REPORTS["verified"]})
    assert await project.outcome("true", junit="out.xml") == "needs_review no_report no_change"
