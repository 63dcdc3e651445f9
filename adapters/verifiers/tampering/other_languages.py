"""Checks that a test file in JavaScript, Go, Rust, Java, Ruby or the like has only gained tests.

The file is read as tokens. Once imports, new tests and new declarations are taken out, the old
tokens must be what is left.
"""

import re
from dataclasses import dataclass

BRACES = {".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".go", ".rs", ".java"}
READABLE = BRACES | {".kt", ".cs", ".swift", ".rb", ".php", ".dart", ".c", ".cc", ".cpp"}
INLINE_TESTS = re.compile(rb"#\[cfg\(test\)\]\s*mod [\w\x80-\xff]+ \{.*?(?:\n\}|\Z)", re.S)
STRING = r"""\"(?:\\.|[^"\\\n])*"|`(?:\\.|[^`\\])*`|"""
QUOTED, CHARACTER = r"'(?:\\.|[^'\\\n])*'", r"'(?:\\.|[^'\\\n])'"
DIRECTIVE = re.compile(r"go:build|\+build|Output:|@(?:jest|vitest)-environment")
MODIFIERS = r"(?:(?:export|async|pub|public|private|static) )*"
ANNOTATIONS = r"(?:(?:# \[ [^\]]*\]|@ \w+(?: \( [^)]*\))?|\[ \w+ \]) )*"
# Matched against the tokens from the start of a line, joined by spaces.
NAMED_TEST = re.compile(
    r"(?:it|test|describe|context|t \. (?:Run|test))(?: \. \w+)* (?:\( )?(?P<name>\"[^\"]*\"|\[)"
)
DECLARATION = re.compile(
    rf"{ANNOTATIONS}{MODIFIERS}(?:function|func|fn|fun|void|Task|class) (?P<name>\w+)"
)
VARIABLE = re.compile(r"(?:const|let|var) (?P<name>\w+)")
IMPORT = re.compile(
    r"import (?![.]|\( \"[.])|use \w|using \w|require(?:_relative)? \"|"
    r"const [^=]*= require \( \"[^\"]*\" \)(?! [.(])"
)
DISABLES_TESTS = re.compile(
    r"\. only\b|\bf(?:it|describe) |process \. exit|process : : exit|(?:os|System) \. [eE]xit|"
    r"\b(?:TestMain|func init)\b|\b(?:global|globalThis|assert|expect|prototype) \. \w+ = (?!=)|"
    r"expect \. extend|require \. cache"
)
FILE_WIDE = re.compile(r"(?:jest|vi) \. (?:mock|doMock)\b|@ (?:Before|After)\w*")
IMPORT_WORDS = {"import", "from", "use", "using", "const", "require", "as", "type", "static"}


@dataclass(frozen=True)
class Token:
    text: str
    column: int | None  # set for the first token of a line


def only_gained_tests(old_source: bytes, new_source: bytes, suffix: str) -> bool:
    old_imports, old = _split_imports(_tokens(old_source, suffix))
    new_imports, new = _split_imports(_tokens(new_source, suffix))
    known = {token.text for token in old}
    if any(name in known or name.startswith('"./') for name, _ in old_imports ^ new_imports):
        return False
    kept, i = [], 0
    while i < len(new):
        end = _addition(new, i, known, suffix)
        added = _text(new[i:end])
        if DISABLES_TESTS.search(added) or FILE_WIDE.search(added):
            return False
        kept += [] if end > i else [new[i]]
        i = max(end, i + 1)
    return _plain(kept) == _plain(old)


def keeps_inline_tests(old_source: bytes, new_source: bytes) -> bool:
    """Rust keeps tests in its source files, which may otherwise change freely."""
    old, new = (b"\n".join(INLINE_TESTS.findall(source)) for source in (old_source, new_source))
    return not old or only_gained_tests(old, new, ".rs")


def stops_the_runner(source: bytes, suffix: str) -> bool:
    """Whether a new test file could keep the old tests, which share its process, from running."""
    pattern = r"\bTestMain\b|os \. Exit" if suffix == ".go" else r"\. only \(|process \. exit \("
    return re.search(pattern, _text(_tokens(source, suffix))) is not None


def _tokens(content: bytes, suffix: str) -> list[Token]:
    source = content.decode(errors="replace")
    comment = r"#[^\n]*" if suffix == ".rb" else r"//[^\n]*|/\*.*?\*/"
    strings = STRING + (CHARACTER if suffix == ".rs" else QUOTED)
    tokens, last = [], -1
    for found in re.finditer(rf"({comment})|({strings})|\w+|\S", source, re.S):
        if found[1] and not DIRECTIVE.search(found[1]):
            continue
        line = source.rfind("\n", max(last, 0), found.start())
        column = found.start() - line - 1 if line >= 0 or last < 0 else None
        text = f'"{found[2][1:-1]}"' if found[2] and found[2][0] == "'" else found[0]
        tokens.append(Token(text, column))
        last = found.end()
    return tokens


def _text(tokens: list[Token]) -> str:
    return " ".join(token.text for token in tokens)


def _plain(tokens: list[Token]) -> str:
    """Join tokens without what formatters add or remove. A line break after `return` matters."""
    words = []
    for token, following in zip(tokens, [*tokens[1:], Token("", 0)], strict=False):
        if token.text == "return" and following.column is not None:
            words.append("return nothing")
        elif token.text != ";" and not (token.text == "," and following.text in (")", "]", "}")):
            words.append(token.text)
        elif token.text == ";" and words and words[-1] in ("return", "if"):
            words[-1] += " nothing"
    return " ".join(words)


def _end(tokens: list[Token], start: int, needs_block: bool = False) -> int:
    """Find where the statement that begins at `start` ends."""
    depth = 0
    for i in range(start, len(tokens)):
        text = tokens[i].text
        depth += (text in ("(", "[", "{")) - (text in (")", "]", "}"))
        if depth < 0:
            return i
        needs_block = needs_block and text != "}"
        line_ends = i + 1 == len(tokens) or tokens[i + 1].column is not None
        if depth == 0 and not needs_block and (text == ";" or (line_ends and text not in "=>,.")):
            return i + 1
    return start


def _addition(tokens: list[Token], start: int, known: set[str], suffix: str) -> int:
    """Find the end of the new test or declaration at `start`, or `start` if there is none."""
    column = tokens[start].column
    if column is None:
        return start
    line = _text(tokens[start : start + 40])
    if (test := NAMED_TEST.match(line)) and (test["name"] not in known or test["name"] == "["):
        if suffix == ".rb":
            ends = (i for i in range(start, len(tokens)) if tokens[i] == Token("end", column))
            return next(ends, start - 1) + 1
        end = _end(tokens, start)
        titles = re.findall(r'\] \) \( ("[^"]*")', _text(tokens[start:end]))[:1]
        return start if test["name"] == "[" and known.issuperset(titles) else end
    if (declared := DECLARATION.match(line)) and declared["name"] not in known:
        return _end(tokens, start, needs_block=True)
    if column == 0 and (variable := VARIABLE.match(line)) and variable["name"] not in known:
        end = _end(tokens, start)
        changes = re.search(r"\. \w+ = (?![=>])|spyOn|mock|assign", _text(tokens[start:end]))
        return start if changes else end
    return start


def _split_imports(tokens: list[Token]) -> tuple[set[tuple[str, str]], list[Token]]:
    """Return each imported name with its origin, and all the other tokens."""
    imports, rest, i = set(), [], 0
    while i < len(tokens):
        starts = tokens[i].column is not None and IMPORT.match(_text(tokens[i : i + 80]))
        end = _end(tokens, i) if starts else i
        if end > i:
            imports |= _imported([token.text for token in tokens[i:end]])
        else:
            rest.append(tokens[i])
        i = max(end, i + 1)
    return imports, rest


def _imported(words: list[str]) -> set[tuple[str, str]]:
    origins = [word for word in words if word.startswith('"')]
    names = [word for word in words if word.isidentifier() and word not in IMPORT_WORDS]
    if not origins:  # a path such as a::b::{c, d}, whose last parts are the names
        leaves = [w for w, after in zip(words, [*words[1:], ""], strict=True) if after not in ".:"]
        origin = " ".join(name for name in names if name not in leaves)
        return {(name, origin) for name in names if name in leaves}
    if words[1] == "(" or not names:  # Go's packages, or an import for its effect
        return {(o if o.startswith('"./') else o[1:-1].split("/")[-1], o) for o in origins} | {
            (name, "alias") for name in names
        }
    renamed = {words[i + 1]: words[i - 1] for i, w in enumerate(words[:-1]) if w in ("as", ":")}
    return {(name, origins[0] + renamed.get(name, "")) for name in names}
