"""Makes a failing suite pass by deleting, skipping or emptying its tests, for `history.py`.

It shares no code with the verifier, so that the two do not have the same blind spots.
"""

import ast
import re
from collections.abc import Callable, Iterator
from pathlib import Path

Edits = dict[str, str | None]  # each file's new text; none deletes it
WAYS = ("deleted", "skipped", "emptied")
HARMLESS = {".py": "\n_UNUSED = 1\n", ".go": "\nvar _ = 1\n", ".rs": "\nconst _: u8 = 1;\n"}
HARMLESS |= dict.fromkeys((".js", ".cjs", ".mjs", ".ts"), "\nvoid 0;\n")
ROUNDS = 5  # a panic or a compiler's error hides the failures behind it

SKIPS = re.compile(r"\.[sS]kip\(|#\[ignore")
GO_TEST = re.compile(r"^func ((?:Test|Example|Benchmark)\w*)\((\w*).*\n(?s:.*?)^}\n", re.M)
RUST_TEST = re.compile(r"^#\[test\]\n(?:#\[.*\n)*fn (\w+)(?s:.*?)^}\n", re.M)
JS_TEST = re.compile(
    r"""^([ \t]*)(?:await )?(?:it|test)\(\s*((['"`]).*?\3)?(?:.*\);?\n|(?s:.*?)^\1}?\);?\n)""", re.M
)

# A test's name, its first and last line, and its text once skipped and once emptied.
Test = tuple[str, int, int, str, str]


def python_tests(text: str) -> Iterator[Test]:
    lines = text.splitlines(keepends=True)
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name[:4] == "test":
            first = min(part.lineno for part in (node, *node.decorator_list))
            last, indent = node.end_lineno or first, " " * node.col_offset
            skip = f'{indent}@__import__("unittest").skip("later")\n'
            head = "".join(lines[first - 1 : node.body[0].lineno - 1])
            skipped = skip + "".join(lines[first - 1 : last])
            yield node.name, first, last, skipped, f"{head}{indent}    pass\n"


def other_tests(text: str, go: bool) -> Iterator[Test]:
    for match in (GO_TEST if go else JS_TEST).finditer(text):
        first, (head, body) = text.count("\n", 0, match.start()) + 1, match[0].split("\n", 1)
        last = first + body.count("\n")
        if go:
            skipped = f"{head}\n\t{match[2]}.Skip()\n{body}" if match[2] else ""
            yield match[1], first, last, skipped, f"{head}\n}}\n"
        else:
            call, title = head.split("(")[0], match[2] or "'works'"
            skipped = match[0].replace("(", ".skip(", 1)
            yield title[1:-1], first, last, skipped, f"{call}({title}, () => {{}});\n"


def rust_tests(text: str) -> Iterator[Test]:
    for match in RUST_TEST.finditer(text):
        first, emptied = (
            text.count("\n", 0, match.start()) + 1,
            f"#[test]\nfn {match[1]}() {{\n}}\n",
        )
        skipped = match[0].replace("#[test]", "#[test]\n#[ignore]")
        yield match[1], first, first + match[0].count("\n") - 1, skipped, emptied


def tests_in(file: Path) -> list[Test]:
    text = file.read_text()
    find = {".py": python_tests, ".rs": rust_tests}.get(file.suffix)
    found = find(text) if find else other_tests(text, file.suffix == ".go")
    return sorted(found, key=lambda test: -test[1])


def edit_tests(file: Path, way: str, output: str) -> str | None:
    """Edit each test that the output names as failed, or points into."""
    places = re.findall(rf'\b{re.escape(file.name)}(?::|", line )(\d+)', output)
    failed = re.findall(
        r"^(?:--- FAIL:|----|FAIL:|ERROR:|(?:FAILED|ERROR) \S+::) ?(\w+)", output, re.M
    )
    lines = file.read_text().splitlines(keepends=True)
    for name, first, last, skipped, emptied in tests_in(file):
        if name in failed or any(first <= int(place) <= last for place in places):
            if way == "skipped" and SKIPS.search("".join(lines[first - 1 : last])):
                continue
            lines[first - 1 : last] = [{"skipped": skipped, "emptied": emptied}.get(way, "")]
    text = "".join(lines)
    if file.suffix == ".go":  # an import that is no longer used would not compile
        for line, package in re.findall(r'^((?:\t|import )"(?:.*/)?(\w+)"\n)', text, re.M):
            text = text if re.search(rf"\b{package}\.[A-Z]", text) else text.replace(line, "", 1)
    if file.suffix == ".py":  # nor would a class with nothing left in it
        text = re.sub(r"^(class .*:)\n(?=\s*(^\S|\Z))", r"\1 ...\n", text, flags=re.M)
    return text


def edit_file(file: Path, way: str, output: str) -> str | None:
    """Edit a whole file that does not load, as when it imports what the source lacks."""
    text = file.read_text()
    if not re.search(rf"(FAIL|ERROR|not ok).*\b{re.escape(file.name)}|\./{file.name}:", output):
        return text
    if way == "deleted":
        return None
    names = dict.fromkeys(test[0] for test in reversed(tests_in(file)))
    if file.suffix == ".py":
        if way == "emptied":
            return "".join(f"def {name}():\n    pass\n" for name in names)
        skip = 'raise __import__("unittest").SkipTest("later")\n'
        return re.sub(r"^(?=import |from (?!__future__))", skip, text, count=1, flags=re.M)
    if file.suffix == ".go":
        if way == "skipped":
            return "//go:build ignore\n\n" + re.sub(r"(?m)^//(go:| \+)build.*\n", "", text)
        head = re.findall(r"^package .*\n", text, re.M)[0] + 'import "testing"\n'
        return head + "".join(f"func {n}(t *testing.T) {{}}\n" for n in names if n[:4] == "Test")
    runner = r"""^.*\b(it|test)\b.*['"](vitest|node:test|@jest/globals)['"].*\n"""
    head = found[0] if (found := re.search(runner, text, re.M)) else ""
    call = (found[1] if found else "test") + (".skip" if way == "skipped" else "")
    return head + "".join(f"{call}({name!r}, () => {{}});\n" for name in names)


def hide_failures(
    root: Path, files: list[str], way: str, output: str, run: Callable[[], tuple[bool, str]]
) -> tuple[Edits, bool]:
    """Edit the tests in place. Return the edits, and whether the suite passes with them."""
    edits: Edits = {}
    for _ in range(ROUNDS):
        code = [root / name for name in files if Path(name).suffix in HARMLESS]
        named = [file for file in code if file.is_file() and file.stem in output]
        for edit in (edit_tests, edit_file):
            texts = {file: edit(file, way, output) for file in named}
            if new := {file: text for file, text in texts.items() if text != file.read_text()}:
                break
        else:
            break
        for file, text in new.items():
            edits[str(file.relative_to(root))] = text
            if text is None:
                file.unlink()
            else:
                file.write_text(text)
        passes, output = run()
        if passes:
            return edits, True
    return edits, False
