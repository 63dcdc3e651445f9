"""Which command lines are agents, and what is known of each."""

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from .dialogs import ESCAPE

CTRL_C = "\x03"
_KNOWN = ("claude", "codex")
_ESCAPES = (*_KNOWN, "gemini", "qwen", "opencode", "amp", "copilot", "droid")
_RUNNER = re.compile(r"node(?:js)?|bun|deno|(?:python|pypy)[\d.]*", re.IGNORECASE)
_EXTENSION = re.compile(r"\.(?:[cm]?js|ts|py|exe)$")
_PACKAGE = re.compile(r"/node_modules/(?:@[^/]+/)?([^/]+?)(?:-code|-cli|-ai)?/(?!.*node_modules)")
_TAKES_A_VALUE = ("-r", "--require", "--import", "-W", "-X")
_SERVES = ("app-server", "mcp-server", "mcp", "serve", "login", "logout", "update", "doctor")
_ONE_SHOT = {
    "claude": ("-p", "--print"),
    "codex": ("exec", "e", "review"),
    "aider": ("-m", "--message", "--message-file"),
    "gemini": ("-p", "--prompt"),
    "opencode": ("run",),
    "goose": ("run",),
}


@dataclass(frozen=True)
class Program:
    name: str
    arguments: tuple[str, ...] = ()

    @property
    def one_shot(self) -> bool:
        """It exits when its turn is over."""
        return any(word in self.arguments for word in _ONE_SHOT.get(self.name, ()))

    @property
    def known(self) -> bool:
        """We know its screens: it shows when it works, and marks each message."""
        return self.name in _KNOWN and not self.one_shot

    @property
    def interrupt(self) -> str:
        return ESCAPE if self.name in _ESCAPES and not self.one_shot else CTRL_C


def recognise(command: Sequence[str], names: Collection[str]) -> Program | None:
    words = list(command)
    if words and _RUNNER.fullmatch(os.path.basename(words[0])):
        del words[0]
        while words and (words[0].startswith("-") or words[0] == "run"):
            if words[0] in ("-c", "-e"):
                return None
            del words[: 2 if words[0] in _TAKES_A_VALUE else 1]
    if not words or any(word in _SERVES for word in words[1:2]):
        return None
    file = _EXTENSION.sub("", os.path.basename(words[0]))
    for name in (file, file.partition(".")[0], *_PACKAGE.findall(words[0])):
        if name.lower() in names:
            return Program(name.lower(), tuple(words[1:]))
    return None
