"""One thread's unanswered requests on the current connection, and the fate of our answers.

The first answer wins, and a late one is dropped in silence. For an approval, its item shows
which it was.
"""

from dataclasses import dataclass

from ....supervisor.model.enums import Delivery
from ....supervisor.model.observations import Observation, RequestClosed, WriteSettled
from .rpc import Json
from .server_requests import COMMAND, FILE_CHANGE

_APPROVALS = (COMMAND, FILE_CHANGE)


@dataclass(frozen=True)
class _Answered:
    write_id: str
    item_id: str | None  # if it is an approval
    approved: bool


class OpenRequests:
    def __init__(self) -> None:
        self.by_key: dict[str, Json] = {}
        self._unresolved: dict[str, _Answered] = {}
        self._resolved: dict[str, _Answered] = {}  # by item, until the item tells who won
        self.gone: list[str] = []  # questions that were answered, unless an interrupt follows

    def answering(self, key: str, write_id: str, approved: bool) -> Json | None:
        """The request to reply to, once."""
        message = self.by_key.get(key)
        if message is None or key in self._unresolved:
            return None
        item_id = message["params"].get("itemId") if message["method"] in _APPROVALS else None
        self._unresolved[key] = _Answered(write_id, item_id, approved)
        return message

    def in_doubt(self, write_id: str) -> bool:
        return any(write_id == each.write_id for each in self._answers())

    def follow(self, method: str, params: Json) -> list[Observation]:
        if method == "serverRequest/resolved":
            return self._resolve(params["requestId"])
        if method == "turn/completed" and params["turn"]["status"] == "interrupted":
            self.gone = []
        goes_on = method == "turn/completed" or method.startswith("item/")
        return [*self.were_answered(), *self._proof(method, params)] if goes_on else []

    def were_answered(self) -> list[Observation]:
        keys, self.gone = self.gone, []
        return [RequestClosed(key, answered=True) for key in keys]

    def _proof(self, method: str, params: Json) -> list[Observation]:
        if method == "item/completed":
            return self._settle(params["item"]["id"], params["item"].get("status") != "declined")
        if method == "turn/completed":
            lost = [answered.write_id for answered in self._answers()]
            self.by_key, self._unresolved, self._resolved = {}, {}, {}
            return [WriteSettled(write_id, Delivery.UNKNOWN, "turn_ended") for write_id in lost]
        return []

    def running(self, item_id: str) -> list[Observation]:
        """Its command has started, so it was approved."""
        answered = self._resolved.get(item_id)
        return self._settle(item_id, ran=True) if answered and answered.approved else []

    def _answers(self) -> list[_Answered]:
        return [*self._unresolved.values(), *self._resolved.values()]

    def _resolve(self, request_id: int | str) -> list[Observation]:
        key = next((key for key, asked in self.by_key.items() if asked["id"] == request_id), None)
        if key is None:
            return []
        is_approval = self.by_key.pop(key)["method"] in _APPROVALS
        if (answered := self._unresolved.pop(key, None)) is None:
            self.gone.append(key)
            return self.were_answered() if is_approval else []
        if answered.item_id is None:
            return [RequestClosed(key), WriteSettled(answered.write_id, Delivery.DELIVERED)]
        self._resolved[answered.item_id] = answered
        return [RequestClosed(key)]

    def _settle(self, item_id: str, ran: bool) -> list[Observation]:
        if (answered := self._resolved.pop(item_id, None)) is None:
            return []
        if answered.approved == ran:
            return [WriteSettled(answered.write_id, Delivery.DELIVERED)]
        return [WriteSettled(answered.write_id, Delivery.NOT_DELIVERED, "overtaken")]
