"""One thread's notifications, as observations."""

from dataclasses import replace

from ....supervisor.model import observations as seen
from ....supervisor.model.enums import Delivery
from ....supervisor.model.observations import Activity, Doing
from . import async_questions, items, wire
from .rpc import Json
from .wire import checked


class TurnStream:
    """Remembers what later notifications refer back to."""

    def __init__(self) -> None:
        self.open_items: dict[str, Json] = {}
        self.reviewing = False
        self.mode: Json | None = None  # Codex's collaboration mode, while we are subscribed
        self._last: dict[str, Json] = {}  # its message and its plan, which the turn's end may lack
        self._by_the_agent: set[bool] = set()  # of the items so far
        self._background: set[str] = set()  # commands that have outlasted another call

    @property
    def planning(self) -> bool:
        return bool(self.mode and self.mode.get("mode") == "plan")

    def join(self, turn: Json) -> None:
        """Pick up a turn that began before we subscribed."""
        known = turn.get("items") or []
        self.open_items = {item["id"]: item for item in known if item.get("status") == "inProgress"}
        self._last, self._by_the_agent = {}, set(map(items.by_the_agent, known))
        self.reviewing = turn["status"] == "inProgress" and wire.is_review(turn)
        for item in known:
            self._keep(item)

    def translate(self, method: str, params: Json) -> list[seen.Observation]:
        match method:
            case "turn/started":
                started = seen.TurnStarted(checked(params["turn"]["id"], str), tentative=True)
                self._last, self._by_the_agent = {}, set()
                self.reviewing |= wire.is_review(params["turn"])
                return [started]
            case "turn/completed":
                return [self._ended(params["turn"])]
            case "item/started":
                return self._started(params["item"])
            case "item/completed":
                return self._completed(params["threadId"], params["item"])
            case "item/commandExecution/outputDelta":
                return [self._printed(params["itemId"], params["delta"])]
            case "error" if params.get("willRetry"):
                return [Activity(Doing.RETRYING)]
            case "thread/settings/updated":
                self.mode = params["threadSettings"].get("collaborationMode")
                return []
            case "thread/goal/updated":
                status = params["goal"]["status"]
                return [seen.GoalChanged(status == "active", status == "paused")]
            case "thread/goal/cleared":
                return [seen.GoalChanged(False)]
            case "thread/name/updated":
                return [seen.Renamed(checked(params.get("threadName") or "", str) or None)]
            case "thread/tokenUsage/updated":
                counts = (params["tokenUsage"][part]["totalTokens"] for part in ("total", "last"))
                return [seen.TokensUsed(*(checked(count, int) for count in counts))]
            case _:
                return [Activity(Doing.TALKING)] if method.startswith("item/") else []

    def _ended(self, turn: Json) -> seen.TurnEnded:
        report = wire.turn_report(turn | {"items": [*self._last.values(), *(turn["items"] or [])]})
        review, aside = report.review or self.reviewing, self._by_the_agent == {False}
        self.open_items, self._background, self.reviewing = {}, set(), False
        return seen.TurnEnded(replace(report, review=review, aside=aside, planning=self.planning))

    def _started(self, item: Json) -> list[seen.Observation]:
        kind, news = item.get("type"), []
        if items.by_the_agent(item) and True not in self._by_the_agent:
            news.append(seen.TurnConfirmed())
        self._by_the_agent.add(items.by_the_agent(item))
        self.reviewing |= kind == "enteredReviewMode"
        if kind in ("commandExecution", "fileChange"):
            self.open_items[item["id"]] = item
        return [*news, Activity(Doing.STARTED_COMMAND)] if kind == "commandExecution" else news

    def _printed(self, item_id: str, text: str) -> Activity:
        item = self.open_items.get(item_id, {})
        if items.only_looks(item):
            return Activity(Doing.TALKING)
        # A build that goes on printing makes the polls beside it no loop.
        call = items.call(item, text) if item_id in self._background else None
        return Activity(Doing.PRINTING, call=call)

    def _completed(self, thread_id: str, item: Json) -> list[seen.Observation]:
        was_open = self.open_items.pop(item["id"], None) is not None
        self._background = set(self.open_items)
        self._by_the_agent.add(items.by_the_agent(item))  # its start may have come before we did
        self._keep(item)
        if item.get("type") != "userMessage":
            news: list[seen.Observation] = [items.finished(item, was_open)]
        elif wire.is_ours(item):
            news = [seen.WriteSettled(item["clientId"], Delivery.DELIVERED)]
        else:
            news = [*map(seen.PersonSpoke, [] if self.reviewing else wire.person_messages([item]))]
        return [
            *(seen.RequestClosed(key, answered=True) for key in async_questions.answered([item])),
            *news,
            *map(seen.RequestOpened, async_questions.asked(thread_id, [item])),
            *map(seen.Said, wire.said([item])),
            *map(seen.SkillUsed, wire.skills_used([item])),
        ]

    def _keep(self, item: Json) -> None:
        if item.get("type") == "plan" or wire.is_message(item):
            self._last[item["type"]] = item
