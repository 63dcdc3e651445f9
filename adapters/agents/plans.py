"""Reads an agent's checklist from the calls with which it keeps one."""

from ...supervisor.model.observations import Observation, PlanItemMoved, Planned
from ...supervisor.model.recent import MOST_PLAN_ITEMS, PlanItem, PlanStatus
from .sanitizing import gist, name, table, tables

TOOLS = ("update_plan", "TodoWrite", "TaskCreate", "TaskUpdate")
_STATUSES = {status.replace("_", ""): status for status in PlanStatus}


def _status(value: object) -> PlanStatus | None:
    return _STATUSES.get(name(value).replace("_", "").lower())


def checklist(items: object) -> Planned:
    return Planned(
        tuple(
            PlanItem(gist(text), _status(item.get("status")) or PlanStatus.PENDING)
            for item in tables(items)[:MOST_PLAN_ITEMS]
            if isinstance(text := item.get("step") or item.get("content"), str)
        )
    )


def from_call(tool: str, arguments: object) -> list[Observation]:
    given = table(arguments)
    number, status = name(given.get("taskId"))[:4], _status(given.get("status"))
    if tool in ("update_plan", "TodoWrite"):
        return [checklist(given.get("plan") or given.get("todos"))]
    if tool == "TaskCreate" and isinstance(subject := given.get("subject"), str):
        return [Planned((PlanItem(gist(subject)),), adds=True)]
    if tool == "TaskUpdate" and number.isdecimal() and status:
        return [PlanItemMoved(int(number), status)]
    return []
