"""What is refused because an agent asks, in the same envelope as any other refusal."""

from typing import Any

from ....supervisor.model.enums import ErrorCode, Gate
from ....templates.words import say

Json = dict[str, Any]


class Denied(Exception):
    """`why` names its wording in `templates/peers.j2`."""

    def __init__(self, code: ErrorCode, why: str, **details: object) -> None:
        super().__init__(why)
        self.code, self.why, self.details = code, why, details

    @property
    def envelope(self) -> Json:
        message = say(f"peers.{self.why}", **self.details)
        error = {"code": self.code, "message": message, "details": self.details}
        return {"ok": False, "error": error}


def unauthorized(why: str, **details: object) -> Denied:
    gate = Gate.AUTHORIZATION
    return Denied(ErrorCode.GATE_VIOLATION, why, missing=[gate], causes={gate: why}, **details)
