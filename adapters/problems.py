"""A fault of a chat, an agent or the network, which a person may have to fix."""

from dataclasses import dataclass

from ..templates.words import say


@dataclass(frozen=True)
class Problem:
    name: str  # the block of `problems.j2` that gives the cause and the fix
    detail: str = ""
    fatal: bool = False  # found at start, it stops `run`
    harmless: bool = False  # pages still go out, so the bot counts as healthy

    @property
    def explanation(self) -> str:
        return say(f"problems.{self.name}", detail=self.detail)
