"""The state of the links to hosts, nodes and chats, as `status` and the other faces show it."""

from ...adapters.problems import Problem
from ...templates.words import say
from ..engine import skipped, views
from ..engine.links import LOCAL
from .context import Bot


def _explained(problem: Problem | None) -> str | None:
    return problem.explanation if problem else None


def hosts(bot: Bot) -> list[views.Json]:
    return [*_own_hosts(bot), *_nodes(bot)]


def _own_hosts(bot: Bot) -> list[views.Json]:
    return [
        {
            "hostId": host.id,
            "name": host.link,
            "source": host.source,
            "connected": host.state.attached,
            "capabilities": sorted(host.state.capabilities) if host.state.attached else [],
            "problem": _explained(host.state.problem),
        }
        for host in bot.links.values()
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


def fleet_problems(bot: Bot) -> list[str]:
    found = [*bot.troubles.values(), *(bot.gateway.problems() if bot.gateway else ())]
    return [problem.explanation for problem in found if problem]


def conditions(bot: Bot, prefix: str) -> str:
    engine, links = bot.engine, _own_hosts(bot)
    if not engine.store.db.get(f"attached:{LOCAL}") and (engine.watches or bot.gateway):
        # Whoever has never run Codex's daemon here does not miss it.
        links = [link for link in links if link["name"] != LOCAL]
    links += [node for node in _nodes(bot) if node["connected"]]  # the rest are one fleet problem
    links += [{"name": "fleet", "problem": problem} for problem in fleet_problems(bot)]
    links += channels(bot)
    now, zone = engine.clock.now(), engine.policy.timezone
    told = say(
        "replies.conditions", presence=engine.presence, links=links, now=now, zone=zone, p=prefix
    )
    return "\n".join(filter(None, (told, skipped.lately(engine).text())))
