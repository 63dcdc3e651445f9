"""One thread's unanswered requests on the current connection, and the fate of our answers."""

from dataclasses import dataclass

from ....supervisor.observations import Observation, RequestClosed, WriteSettled
from ....supervisor.vocabulary import Delivery
from .rpc import Json


@dataclass(frozen=True)
class _Answered:
    write_id: str
    item_id: str | None
    approved: bool


class OpenRequests:
    def __init__(self) -> None:
        self.by_key: dict[str, Json] = {}
        self._unresolved: dict[str, _Answered] = {}
        self._resolved: dict[str | None, _Answered] = {}  # by item, until the item tells who won

    def answering(self, key: str, write_id: str, approved: bool) -> Json | None:
        """The request to reply to, once."""
        message = self.by_key.get(key)
        if message is None or key in self._unresolved:
            return None
        self._unresolved[key] = _Answered(write_id, message["params"].get("itemId"), approved)
        return message

    def follow(self, method: str, params: Json) -> list[Observation]:
        if method == "serverRequest/resolved":
            return self._resolve(params["requestId"])
        if method == "item/completed":
            return self._check_winner(params["item"])
        if method == "turn/completed":
            lost = [answered.write_id for answered in self._unresolved.values()]
            self.by_key, self._unresolved, self._resolved = {}, {}, {}
            return [WriteSettled(write_id, Delivery.UNKNOWN, "turn_ended") for write_id in lost]
        return []

    def _resolve(self, request_id: int | str) -> list[Observation]:
        key = next((key for key, asked in self.by_key.items() if asked["id"] == request_id), None)
        if key is None:
            return []
        del self.by_key[key]
        if (answered := self._unresolved.pop(key, None)) is None:
            return [RequestClosed(key, answered=True)]
        self._resolved[answered.item_id] = answered
        return [RequestClosed(key), WriteSettled(answered.write_id, Delivery.DELIVERED)]

    def _check_winner(self, item: Json) -> list[Observation]:
        """The first answer wins and a late one is dropped in silence; only the item shows which."""
        answered = self._resolved.pop(item["id"], None)
        if answered and answered.approved == (item.get("status") == "declined"):
            return [WriteSettled(answered.write_id, Delivery.NOT_DELIVERED, "overtaken")]
        return []
