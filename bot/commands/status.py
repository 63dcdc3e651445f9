"""`status`: the threads, and the state of the links to agents, nodes and chats."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate

from ...adapters.agents import AgentUnavailable
from ...adapters.agents.table import LOCAL
from ...adapters.messages import Card, Section, weight
from ...adapters.problems import Problem
from ...supervisor.model.commands import Command
from ...supervisor.model.enums import Sight, Source, State
from ...supervisor.model.verbs import Verb
from ...supervisor.model.watch import Watch
from ...supervisor.writing import gates
from ...templates.words import say
from ..engine import skipped, views
from ..paging.cards import named
from ..paging.folding import FOLD_WEIGHT
from ..paging.quoting import Viewer
from . import thread_list
from .context import Bot, Origin, Reply, handler

DISCOVERY_WAIT = 2
AT_A_STRETCH = 20  # threads; a page must not wait for a list of thousands
_ORDER = (
    State.ATTENTION,
    State.FAILED,
    State.PROGRESSING,
    State.IDLE,
    State.AMBIGUOUS,
    State.TERMINAL,
)


async def discover(bot: Bot) -> None:
    """Looks for the threads of other processes, which no host announces."""
    agents = [link.agent for link in bot.links.values() if link.state.attached]
    with suppress(TimeoutError, AgentUnavailable):
        async with asyncio.timeout(DISCOVERY_WAIT):
            await asyncio.gather(*(agent.discover() for agent in agents))


def fitting(lines: Sequence[str], origin: Origin) -> list[str]:
    """Returns as many lines as one chat message takes."""
    for count, total in enumerate(accumulate(map(weight, lines)) if origin.chat else ()):
        if total > FOLD_WEIGHT:
            return [*lines[:count], say("replies.more", number=len(lines) - count)]
    return list(lines)


@handler(Verb.STATUS)
async def status(bot: Bot, command: Command, origin: Origin) -> Reply:
    await discover(bot)
    engine, links = bot.engine, hosts(bot)
    target = bot.target(command) if command.thread else None
    await bot.look_at_verdicts([target] if target else None)
    threads: dict[str, views.Json] = {}
    for watch in [target] if target else (w for w in bot.watches() if w.watched and w.has_thread):
        threads[watch.handle] = views.thread(engine.peek(watch))
        if len(threads) % AT_A_STRETCH == 0:
            await asyncio.sleep(0)
    unwatched = skipped.lately(engine)
    data = {
        "connected": LOCAL in bot.links and bot.links[LOCAL].state.attached,
        "threads": list(threads.values()),
        "running": engine.lease.held(),
        "here": bot.presence.is_here(engine.clock.now()),
        "hosts": [link for link in links if link["source"] is Source.CODEX],
        "sources": [link for link in links if link["source"] is not Source.CODEX],
        "channels": channels(bot),
        "skipped": unwatched.counts,
        "fleetProblems": _fleet_problems(bot),
    }
    head = [origin.say("replies.status_head", running=data["running"], total=len(threads))]
    head += filter(None, [conditions(bot, origin.viewer.prefix, unwatched)])

    def line(watch: Watch) -> str:
        shown, view = named(watch, origin.viewer.excerpts), threads[watch.handle]
        renamed = shown is not watch and say("replies.thread_line", watch=shown, note=view["note"])
        return renamed or view["line"]

    if target:
        lines = [line(target), detail(bot, target, origin.viewer)]
        head = head[data["running"] :]
    else:
        left_out = thread_list.left_out(threads.values())
        watches = list(filter(None, map(engine.watches.get, threads.keys() - left_out)))
        watches.sort(
            key=lambda w: (w.sight is Sight.FOREIGN, _ORDER.index(w.state), -int(w.handle[1:]))
        )
        lines = [line(watch) for watch in watches]
        lines += [say("replies.left_out", number=len(left_out))] if left_out else []
    text = "\n".join(fitting([*head, *lines], origin))
    return Reply(data, Card((Section(text),)), handle=target.handle if target else None)


def detail(bot: Bot, watch: Watch, viewer: Viewer) -> str:
    step = bot.engine.peek(watch)
    return say(
        "replies.thread_detail",
        watch=watch,
        view=views.thread(step),
        task=watch.recent.task if viewer.excerpts else "",
        local=not viewer.in_chat,
        expires=gates.grant_expires_at(step),
        muted_until=watch.muted_until,
        now=step.now,
        zone=step.moment.policy.timezone,
    )


def _explained(problem: Problem | None) -> str | None:
    return problem.explanation if problem else None


def hosts(bot: Bot) -> list[views.Json]:
    return [*_own_hosts(bot), *_nodes(bot)]


def _own_hosts(bot: Bot) -> list[views.Json]:
    return [
        {
            "hostId": link.id,
            "name": link.link,
            "source": link.source,
            "connected": link.state.attached,
            "capabilities": sorted(link.state.capabilities) if link.state.attached else [],
            "problem": _explained(link.state.problem),
        }
        for link in bot.links.values()
    ]


def _nodes(bot: Bot) -> list[views.Json]:
    return bot.gateway.hosts() if bot.gateway else []


def channels(bot: Bot) -> list[views.Json]:
    outbox, day_ago = bot.engine.store.outbox, bot.engine.clock.now() - 86400
    return [
        {
            "name": name,
            "problem": _explained(worker.problem or bot.listening.get(name)),
            "queued": outbox.unsent(name),
            "unconfirmed": outbox.count_unconfirmed(name, day_ago),
        }
        for name, worker in bot.pager.workers.items()
    ]


def _fleet_problems(bot: Bot) -> list[str]:
    found = [bot.node and bot.node.problem, *(bot.gateway.problems() if bot.gateway else ())]
    return [problem.explanation for problem in found if problem]


def conditions(bot: Bot, prefix: str, unwatched: skipped.Skipped | None = None) -> str:
    engine, links = bot.engine, _own_hosts(bot)
    if not engine.store.db.get(f"attached:{LOCAL}") and (engine.watches or bot.gateway):
        # Whoever has never run Codex's daemon here does not miss it.
        links = [link for link in links if link["name"] != LOCAL]
    links += [node for node in _nodes(bot) if node["connected"]]  # the rest are one fleet problem
    links += [{"name": "fleet", "problem": problem} for problem in _fleet_problems(bot)]
    links += channels(bot)
    now, zone = engine.clock.now(), engine.policy.timezone
    told = say(
        "replies.conditions", presence=bot.presence, links=links, now=now, zone=zone, p=prefix
    )
    return "\n".join(filter(None, (told, (unwatched or skipped.lately(engine)).text())))
