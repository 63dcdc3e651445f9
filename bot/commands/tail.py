"""`tail`: what a thread was asked, how far its plan has got, and what it did last."""

from dataclasses import asdict

from ...adapters.messages import Card, Section
from ...supervisor.model.commands import Command
from ...supervisor.model.recent import PlanStatus, Recent
from ...supervisor.model.verbs import Verb
from ...supervisor.model.watch import Watch
from ...templates.untrusted import safe
from ...templates.words import say
from ..engine import views
from ..paging.cards import named
from ..paging.quoting import both_ends, clip
from .context import Bot, Facts, Origin, Reply, fetch_excerpt, handler, on_its_machine

PLAN_ITEMS = 8
PART = 650  # so that all five parts fit in one message


@handler(Verb.TAIL)
async def tail(bot: Bot, command: Command, origin: Origin) -> Reply:
    watch = bot.target(command)
    recent, facts = await fetch_excerpt(bot, watch, command, origin, "recent", Recent)
    plan = [item for item in recent.plan if item.status is not PlanStatus.DELETED]
    done = sum(item.status is PlanStatus.COMPLETED for item in plan)
    start = max(0, min(done - 2, len(plan) - PLAN_ITEMS))
    said = safe(str(facts.get("text", "")))
    parts = {
        "task": recent.task,
        "told": recent.told if recent.told != recent.task else "",
        "plan": say("tail.plan_items", items=plan[start : start + PLAN_ITEMS]),
        "steps": say("tail.step_lines", recent=recent, folder=f"{watch.cwd}/"),
        "said": both_ends(said, PART),
    }
    note = views.thread(bot.engine.peek(watch))["note"]
    sections = [Section(say("replies.thread_line", watch=named(watch, True), note=note), "title")]
    for name, text in parts.items():
        heading = Section(say(f"tail.{name}", done=done, total=len(plan)))
        sections += [heading, Section(clip(safe(text), PART), "quote")] if text else []
    sections += [] if sections[1:] else [Section(say("tail.nothing"))]
    data = {"ok": True, "handle": watch.handle, "task": recent.task, "told": recent.told}
    data |= {"plan": [*map(asdict, plan)], "steps": [*map(asdict, recent.steps)]}
    data |= {"command": recent.command, "lastWords": said}
    return Reply(data, Card(tuple(sections)), handle=watch.handle)


@on_its_machine(Verb.TAIL)
async def _tail(bot: Bot, watch: Watch, command: Command, origin: Origin) -> Facts:
    return {
        "recent": asdict(watch.recent),
        "text": safe(watch.turn.last_words if watch.turn else ""),
    }
