"""Something wrong outside that a person may have to mend."""

from dataclasses import dataclass

from ..templates.words import say


@dataclass(frozen=True)
class Problem:
    name: str  # names the cause and the fix in `templates/problems.j2`
    detail: str = ""
    fatal: bool = False  # found at start, it stops `run`
    harmless: bool = False  # pages still go out, so the bot counts as healthy

    @property
    def explanation(self) -> str:
        return say(f"problems.{self.name}", detail=self.detail)
