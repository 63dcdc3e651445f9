"""Keeps a thread's task, plan and last steps, for a person who asks where it stands."""

from dataclasses import replace

from ..model.observations import Activity, Doing, PlanItemMoved, Planned, Prompted
from ..model.recent import KEPT_STEPS, MOST_PLAN_ITEMS, DoneStep
from ..model.watch import Watch


def record(watch: Watch, news: Activity | Prompted | Planned | PlanItemMoved) -> None:
    recent = watch.recent
    match news:
        case Activity(doing, _, failed, call, command):
            recent.command = (command or recent.command) if watch.progress.commands_running else ""
            if call and doing is not Doing.PRINTING:
                recent.steps = [*recent.steps, DoneStep(call.gist, failed)][-KEPT_STEPS:]
        # An agent's own interface wraps what it sends for a person in tags.
        case Prompted(text, first) if text and not text.startswith("<"):
            recent.task, recent.told = recent.task or text, recent.told if first else text
        case Planned(items, adds):
            recent.plan = [*(recent.plan if adds else ()), *items][:MOST_PLAN_ITEMS]
        case PlanItemMoved(number, status) if 0 < number <= len(recent.plan):
            recent.plan[number - 1] = replace(recent.plan[number - 1], status=status)
