"""A fault of a chat, an agent or the network, which a person may have to fix."""

from dataclasses import dataclass

from ..templates.words import ADDED, say


@dataclass(frozen=True)
class Problem:
    name: str  # the block of `problems.j2` that gives the cause and the fix
    detail: str = ""
    fatal: bool = False  # found at start, it stops `run`
    harmless: bool = False  # pages still go out, so the bot counts as healthy

    @property
    def explanation(self) -> str:
        """A problem such as `slack_scope` is worded in that chat's template, as `slack.scope`."""
        chat, _, block = self.name.partition("_")
        phrase = f"{chat}.{block}" if chat in ADDED else f"problems.{self.name}"
        return say(phrase, detail=self.detail)
