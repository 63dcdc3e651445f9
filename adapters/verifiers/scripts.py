"""Traces what a command runs: the scripts, make targets and package scripts behind it."""

import json
import re
import shlex
from dataclasses import dataclass, field
from itertools import dropwhile
from pathlib import Path
from posixpath import basename, dirname, getsize, isfile, normpath

from . import paths

INTERPRETER = re.compile(r"(?:ba|z|da)?sh|python[\d.]*|node|tsx|ruby|perl|php|source|\.")
PREFIX = re.compile(
    r"env|exec|time|timeout|nice|uv|poetry|pdm|pipenv|run|npx|coverage|xvfb-run|c8|nyc|cross-env"
    r"|if|then|else|do|!|\{|\w+=.*|-.*|\d+\w?"
)
CHECKS_NOTHING = {"echo", "printf", "fi", "}", "exit", "set", "export", "rm", "tee", "tail", "cat"}
RUNNER = re.compile(  # after make, npm or a shell, such a word names a script
    r"(?!(?:g?make|\$MAKE|npm|(?:ba)?sh) )(?:.*?(?: |bin/|vitest/))??"
    r"(?:(?P<pytest>py\.?test)|(?:^|(?<=-m ))(?P<unittest>unittest)|(?P<go>go test)|(?P<node>node"
    r" .*--test|tsx --test)|(?P<jest>(jest|vitest)(\.m?js)?)|(?P<cargo>cargo (\S+ )?test))(?: |$)"
)
STOPS_EARLY = re.compile(
    r"py\.?test\b.* -[qvs]*x|unittest.* -v?f|jest.* -b\b|--(exitfirst|maxfail|bail)\b|failfast"
    r"|cargo (\S+ )?test(?!.* --no-fail-fast)"
)
RUNS_NOTHING = {"--version", "--help", "--collect-only", "--listTests", "--no-run"}
ONLY_MENTIONS = {"pip", "install", "add", "echo", "printf", "grep", "which", "command", "type"}
MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
TASK_FILES = {"just": ("justfile", "Justfile"), "task": ("Taskfile.yml",), "rake": ("Rakefile",)}
_TEST_SCRIPT = re.compile(r"(?:^|/)test_[^/]+$|[._]test\.\w+$")  # one test, not a runner of them
CONFIG_OPTIONS = ("-c", "--config", "--config-file")


@dataclass
class CommandTrace:
    """Follows a command as far as reading allows. Paths are relative to the repository."""

    root: Path
    files: set[str] = field(default_factory=set)  # which need not exist
    text: str = ""  # of the command and of all the scripts that it runs
    steps: list[str] = field(default_factory=list)  # in order: a group of RUNNER, or else ""
    _in_test: bool = False
    _seen: set[tuple[str, ...]] = field(default_factory=set)

    @property
    def complete(self) -> bool:
        """Whether everything runs even if tests fail. If no runner is known, any step may be."""
        followed = len(self.steps) > 1 and (any(self.steps[:-1]) or not self.steps[-1])
        return not followed and not STOPS_EARLY.search(self.text)

    def follow(self, script: str, folder: str) -> "CommandTrace":
        self.text += f"{script}\n"
        for words in (list(dropwhile(PREFIX.fullmatch, each)) for each in _commands(script)):
            if words[:1] == ["cd"] and len(words) > 1:
                folder = self._path(folder, words[1])
            elif words and (key := (folder, *words)) not in self._seen and len(self._seen) < 500:
                self._seen.add(key)
                before = len(self.steps)
                self._command(words[0], words[1:], folder)
                if len(self.steps) == before and words[0] not in CHECKS_NOTHING:
                    self.steps.append("")
        return self

    def _command(self, program: str, args: list[str], folder: str) -> None:
        name = basename(program)
        operands = [arg for arg in args if not arg.startswith("-")]
        runner = RUNNER.match(" ".join([name, *args]))
        if runner and not ONLY_MENTIONS.intersection([name, *args]):
            self.steps.append("" if RUNS_NOTHING.intersection(args) else str(runner.lastgroup))
            self.files.update(self._path(folder, file) for file in _values(args, CONFIG_OPTIONS))
        elif name in ("make", "gmake", "$MAKE"):
            self._make(args, folder)
        elif name in ("npm", "yarn", "pnpm", "bun"):
            names = [word for word in operands if word not in ("run", "run-script")]
            self._package_script("test" if names[:1] in ([], ["t"]) else names[0], folder)
        elif name in TASK_FILES:
            self.files.update(self._path(folder, file) for file in TASK_FILES[name])
        elif (INTERPRETER.fullmatch(name) or program.startswith("$")) and operands:
            options = args[: args.index(operands[0])]
            if name.endswith("sh") and any(re.fullmatch("-[a-z]*c", o) for o in options):
                self.follow(operands[0], folder)
            elif "-m" in options:
                module = operands[0].replace(".", "/")
                self._script(f"{module}.py", folder)
                self._script(f"{module}/__main__.py", folder)
            elif "--check" not in options:
                self._script(operands[0], folder)
        elif "/" in program:
            self._script(program, folder)
        else:
            self.files.update(self._path(folder, file) for file in _values(args, ("--config",)))

    def _script(self, name: str, folder: str) -> None:
        path = self._path(folder, name)
        if path.startswith("..") or path in self.files:
            return
        if self._in_test and not paths.is_test(path):
            return  # what a test runs is the program under work
        self.files.add(path)
        text = self._read(path)
        if path.endswith((".sh", ".bash")) or re.match(r"#!.*sh\b", text) or "." not in name[2:]:
            # Scripts often find their neighbours by their own location.
            text = re.sub(r'\$\(dirname "?\$0"?\)', f"{self.root}/{dirname(path)}", text)
            outer, self._in_test = self._in_test, bool(_TEST_SCRIPT.search(path))
            self.follow(text, folder)
            self._in_test = outer
        elif re.search(r"""pytest\.main\(|["']pytest["']""", text):
            self.steps, self.text = [*self.steps, "pytest"], self.text + text

    def _make(self, args: list[str], folder: str) -> None:
        folders, named = _values(args, ("-C", "--directory")), _values(args, ("-f", "--file"))
        folder = self._path(folder, folders[0]) if folders else folder
        files = [self._path(folder, name) for name in named or MAKEFILES]
        text = next((text for file in files if (text := self._read(file))), "")
        for line in re.findall(r"^-?include\s+(.*)", text, re.M):
            files += [self._path(folder, name) for name in line.split()]
            text += "".join(f"\n{self._read(self._path(folder, name))}" for name in line.split())
        self.files.update(files)
        text = text.replace("\\\n", " ")
        variables = dict(re.findall(r"^(\w+)[ \t]*[:?]?=[ \t]*(.*)", text, re.M))
        for _ in range(2):
            text = re.sub(r"\$[({](\w+)[)}]", lambda m: variables.get(m[1], f"${m[1]}")[:500], text)
            text = text[: 1 << 18]
        rules = re.findall(r"^([^\s.#:=][^:=\n]*):(?!=)([^;\n]*);?(.*(?:\n+\t.*)*)", text, re.M)
        targets = [a for a in args if re.match(r"[^-\d=][^=]*$", a) and a not in folders + named]

        def build(targets: list[str]) -> None:
            for target in targets:
                while rule := next((rule for rule in rules if target in rule[0].split()), None):
                    rules.remove(rule)
                    build(rule[1].split())
                    self.follow(re.sub(r"(?m)^\s*[@+-]*", "", rule[2]), folder)

        build(targets or [rule[0].split()[0] for rule in rules[:1]])

    def _package_script(self, name: str, folder: str) -> None:
        names = (f"pre{name}", name, f"post{name}")
        try:
            scripts = json.loads(self._read(self._path(folder, "package.json")))["scripts"]
            lines = [str(scripts[each]) for each in names if each in scripts]
        except (ValueError, KeyError, TypeError):
            return
        self.follow("\n".join(lines), folder)

    def _path(self, folder: str, name: str) -> str:
        path = Path(normpath(self.root / folder / name))
        return str(path.relative_to(self.root)) if path.is_relative_to(self.root) else ".."

    def _read(self, path: str) -> str:
        return "" if path == ".." else read_text(self.root / path)


def read_text(file: Path | str) -> str:
    """Return the start of a regular text file, or nothing for any other file."""
    try:
        if not isfile(file):
            return ""
        with open(file, "rb") as stream:
            data = stream.read(min(getsize(file), 1 << 20))
    except (OSError, ValueError):
        return ""
    return "" if b"\0" in data else data.decode(errors="replace")


def _commands(script: str) -> list[list[str]]:
    commands: list[list[str]] = []
    for line in script.replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars=";&|()")
        lexer.whitespace_split = True
        commands.append([])
        try:
            for word in lexer:
                if word.strip(";&|()"):
                    commands[-1].append(word)
                else:
                    commands.append([])
        except ValueError:  # a quotation that goes on to the next line
            continue
    return commands


def _values(args: list[str], options: tuple[str, ...]) -> list[str]:
    words = [part for arg in args for part in arg.split("=", 1)]
    return [words[i + 1] for i, word in enumerate(words[:-1]) if word in options]
