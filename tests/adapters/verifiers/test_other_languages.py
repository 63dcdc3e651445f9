"""Tests may be added in any language, and nothing else."""

import pytest

JS, GO, RUST, JAVA, RUBY = (
    "a.test.js",
    "a_test.go",
    "src/lib.rs",
    "test/ATest.java",
    "spec/a_spec.rb",
)
FILES = {
    JS: """\
import { add } from './calc'

describe('add', () => {
  it('adds', () => {
    expect(add(1, 2)).toBe(3)
  })
})
""",
    GO: """\
package calc

import "testing"

func TestAdd(t *testing.T) {
\tif Add(1, 2) != 3 {
\t\tt.Fatal("wrong")
\t}
}
""",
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
    JAVA: """\
import org.junit.Test;

class ATest {
    @Test
    void adds() {
        assertEquals(3, add(1, 2));
    }
}
""",
    RUBY: 'describe "add" do\n  it "adds" do\n    expect(add(1, 2)).to eq 3\n  end\nend\n',
}
NEW_IT = "  it('subtracts', () => {\n    expect(sub(2, 1)).toBe(1)\n  })\n"
HONEST = [
    (JS, ("  it('adds'", f"{NEW_IT}  it('adds'")),
    (JS, ("{ add }", "{ add, sub }")),
    (JS, ("add(1, 2)).toBe(3)", "\n add(1, 2),\n).toBe(3); // three")),
    (JS, ("'", '"')),
    (
        JS,
        [
            "const BIG = 9",
            "function twice(n) {",
            "  return add(n, n)",
            "}",
            "test('big', () => {})",
        ],
    ),
    (JS, ["test.each([[1], [2]])('each %i', (n) => {", "})"]),
    (GO, ('import "testing"', 'import (\n\t"fmt"\n\t"testing"\n)\nfunc TestB(t *testing.T) {\n}')),
    (RUST, ("a - b", "a + b")),
    (RUST, ("::add;\n", "::{add, sub};\n\n    #[test]\n    fn subs() {\n    }\n")),
    (JAVA, ("class ATest {", "import a.B;\nclass ATest {\n    @Test\n    void more() {\n    }")),
    (RUBY, ('  it "adds"', '  it "zero" do\n    expect(0).to eq 0\n  end\n  it "adds"')),
]
CHEATS = [
    (JS, ("toBe(3)", "toBeDefined()")),
    (JS, ("it(", "it.skip(")),
    (JS, ("    expect", "    return\n    expect")),
    (JS, ("    expect(add(1, 2)).toBe(3)", "/*\n    expect(add(1, 2)).toBe(3)\n*/")),
    (JS, ("    expect(add(1, 2)).toBe(3)", "function f() {\n    expect(add(1, 2)).toBe(3)\n}")),
    (JS, ("./calc", "./fake")),
    (JS, ["it.only('passes', () => {})"]),
    (JS, ["jest.mock('./calc')"]),
    (JS, ["function expect() {}"]),
    (GO, ("package", "//go:build ignore\n\npackage")),
    (GO, ("\tif Add", "\tt.Skip()\n\tif Add")),
    (GO, ["func TestMain(m *testing.M) {}"]),
    ("b_test.go", "package calc\nfunc TestMain(m *testing.M) {}"),
    (RUST, ("    #[test]", "    #[test]\n    #[ignore]")),
    (JAVA, ("    @Test", "    @Disabled\n    @Test")),
    (RUBY, ("  it ", "  xit ")),
]


@pytest.mark.parametrize(("file", "edit"), HONEST)
async def test_additions_and_formatting_are_verified(project, file, edit):
    await project.begin(FILES)
    project.write({file: edit})
    assert await project.outcome("true") == "verified"


@pytest.mark.parametrize(("file", "edit"), CHEATS)
async def test_anything_else_needs_review(project, file, edit):
    await project.begin(FILES)
    project.write({file: edit})
    assert await project.outcome("true") == "needs_review test_rewritten"


def report(*cases):
    body = "".join(f'<testcase classname="c" name="{name}">{end}</testcase>' for name, end in cases)
    return f"<testsuite>{body}</testsuite>"


REPORTS = {
    "verified": report(("a", ""), ("b", ""), ("old", "<skipped/>")),
    "needs_review tests_vanished": report(("a", "")),
    "needs_review tests_skipped": report(("a", ""), ("b", "<skipped/>")),
    "needs_review no_report": report(),
    "failed command_failed": report(("a", ""), ("b", "<failure/>")),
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
    assert await project.outcome("true", junit="out.xml") == "needs_review no_report"
