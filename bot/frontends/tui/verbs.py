"""The grammar's verbs as their help describes them, so that a new one needs nothing here."""

from dataclasses import dataclass
from functools import cache

from ....supervisor.model.commands import Verb
from ....supervisor.model.enums import Reason
from ....supervisor.model.verbs import Type

OF_A_PAGE = (Verb.ANSWER, Verb.APPROVE_HANDOFF, Verb.ACCEPT, Verb.REJECT)
_USUAL = {Verb.STEER: Reason.STALE_PROGRESS, Verb.ABORT: Reason.EXPLICIT_ABORT}


@dataclass(frozen=True)
class Usage:
    verb: Verb
    form: str
    does: str
    takes_reason: bool

    @property
    def takes_thread(self) -> bool:
        return "THREAD" in self.form

    @property
    def reasons(self) -> list[Reason]:
        """The usual one first."""
        usual = _USUAL.get(self.verb, Reason.USER_REQUEST)
        fitting = [r for r in Reason if r is usual or r is not Reason.EXPLICIT_ABORT]
        return sorted(fitting, key=lambda reason: reason is not usual)


@cache
def usages() -> dict[str, Usage]:
    found = {}
    for verb in Verb:
        found[verb] = Usage(verb, verb.usage(local=False), verb.help, verb.takes(Type.REASON))
    return found


def usage_of(word: str) -> Usage | None:
    return usages().get(word.lstrip("/:").lower().replace("_", "-"))
