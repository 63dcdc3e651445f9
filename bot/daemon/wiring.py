"""Builds the daemon from its parts, says who hears of each step, and starts and stops them."""

import asyncio
import logging
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial

from ...adapters.agents.codex.endpoint import Endpoint
from ...adapters.agents.table import LOCAL
from ...adapters.chats.terminal import Terminal
from ...adapters.store.lease import Lease, LeaseHeld
from ...adapters.waiting import at_most
from ...templates import words
from ...templates.words import say
from ..commands.context import Bot, Reply
from ..commands.reports import post_summary
from ..config.load import Config
from ..config.secrets import Secrets
from ..engine import agents
from ..engine.background import in_background
from ..engine.breach_jobs import BreachJobs
from ..engine.changes import Changes
from ..engine.clock import Clock
from ..engine.contract_jobs import ContractJobs, PrepareJobs
from ..engine.outdated import OutdatedVerdicts
from ..engine.skills import TriggerJobs
from ..engine.stall_jobs import StallJobs
from ..engine.state import make_state_dir, open_engine
from ..engine.timeline import Timeline
from ..frontends.chat import InboxWorker
from ..frontends.peers.entry import Peers
from ..paging.overview import Overview
from ..paging.pager import Pager
from ..paging.schedule import SummarySchedule
from ..queue.jobs import TaskJobs
from ..queue.scheduler import Scheduler
from . import log_file, parts
from .active_chats import DRAIN_WAIT, ActiveChats, close_all, fatal_problems
from .control_server import Routes, refusing, serving
from .reloading import Reloader
from .retention import Retention

log = logging.getLogger(__name__)

CHECK_EVERY = 5


class CannotRun(Exception):
    """The daemon cannot start or go on. The message names the cause and the fix."""


@dataclass(frozen=True)
class Daemon:
    bot: Bot
    inboxes: Mapping[str, InboxWorker]
    reloader: Reloader
    retention: Retention


@asynccontextmanager
async def running(
    config: Config,
    *,
    clock: Clock | None = None,
    stop: asyncio.Event | None = None,
    terminal: Terminal | None = None,
    endpoints: Mapping[str, Endpoint] | None = None,
    as_node: bool = False,
) -> AsyncIterator[Daemon]:
    """Runs the daemon while the block lasts. A node has no chat or summary of its own."""
    parts.require_role(config, as_node)
    clock, stop, tokens = clock or Clock(), stop or asyncio.Event(), Secrets(config.path)
    async with AsyncExitStack() as stack:
        lease = _take_lease(config)
        stack.callback(lease.release)
        engine = open_engine(config, clock, lease)
        stack.callback(engine.store.db.close)
        catalog = agents.catalog(config, tokens, endpoints)
        stack.push_async_callback(catalog.close)
        endpoints = endpoints or agents.endpoints(config, tokens)
        terminal = None if as_node else terminal or Terminal()
        chats = (parts.chats(config, tokens, engine.store.db) or [terminal]) if terminal else []
        stack.push_async_callback(close_all, chats)
        if fatal := await fatal_problems(chats):
            raise CannotRun("\n".join(fatal))
        words.preload("pages", "verdicts", "replies", "agent")

        stack.callback(engine.stop)
        timeline, pager, verifier = Timeline(engine), Pager(engine, chats), parts.verifier(config)
        local = {name for name, endpoint in endpoints.items() if endpoint.socket}
        contract_jobs = ContractJobs(engine, verifier, parts.judge(config, tokens), local)
        links = agents.links(config, engine, endpoints, as_node)
        jobs = [contract_jobs, BreachJobs(engine, verifier, local), TriggerJobs(engine, links)]
        outdated = OutdatedVerdicts(engine, verifier, local)
        jobs += [PrepareJobs(engine, verifier, local), StallJobs(engine, local), outdated]
        bot = Bot(engine, pager, catalog, Changes(engine), links, contract_jobs, outdated)
        bot.worktrees, scheduler = parts.worktrees(config, verifier), None
        if codex := links.get(LOCAL):
            bot.task_jobs, scheduler = (
                TaskJobs(engine, codex, bot.worktrees),
                Scheduler(engine, codex),
            )
            jobs.append(bot.task_jobs)
        if as_node:
            bot.node = parts.node(config, tokens, bot)
        else:
            bot.gateway = parts.gateway(config, tokens, engine, pager, catalog)
        schedule = SummarySchedule(engine, partial(post_summary, bot), outdated.look)
        overview = Overview(engine, pager)
        retention = Retention(bot, verifier, config.file.history.keep)
        peers = Peers(bot, config, tokens)
        a2a, (board, deadman) = peers.a2a_server(), parts.monitors(bot, config, tokens)

        # Who hears of each step, and in what order.
        listeners = (
            pager,  # puts pages, edits and receipts in the outbox
            *links.values(),  # send the writes that have passed the gates
            *jobs,  # take baselines, run checks, look for breaches, start and promote tasks
            scheduler,  # gives a place that has come free to the next task
            timeline,  # records what the thread is doing
            bot.node and bot.node.reports,  # logs the step for the gateway
            a2a and a2a.tasks,  # keeps A2A's tasks in line with the pages
            overview,  # keeps each chat's pinned message up to date
            bot.changes,  # wakes the web board, the TUIs, and the agents that wait for news
            bot.gateway,  # tells its nodes of new settings
            schedule,  # sends a summary that is due after a jump of the clock
            retention,  # prunes after one
        )
        engine.listeners = [listener for listener in listeners if listener]
        clock.on_jump = engine.clock_jumped
        stack.callback(setattr, clock, "on_jump", lambda: None)

        # The parts start in this order and stop in reverse: first nothing more comes in, then
        # the writes and posts that are under way end, and only then the links close.
        for job in jobs:
            stack.push_async_callback(job.stop)
        stack.callback(schedule.stop)
        connections = [*(link.agent for link in links.values()), bot.gateway, bot.node]
        await stack.enter_async_context(in_background([part.run for part in connections if part]))
        if bot.node:
            stack.push_async_callback(bot.node.leave)
        active = ActiveChats(bot, chats)
        stack.push_async_callback(active.stop_sending)
        stack.push_async_callback(overview.stop)
        stack.push_async_callback(_drain, bot)
        stack.push_async_callback(active.listening.aclose)
        await active.start(parts.places(config, tokens))
        chores = [part.run for part in (deadman, board, a2a, timeline, retention) if part]
        chores += [part.run for part in (overview, scheduler) if part]
        chores += [contract_jobs.warm_up, partial(_check_lease, bot, stop)]
        chores += [] if as_node else [partial(_start_summaries, bot, schedule)]
        await stack.enter_async_context(in_background(chores))
        stack.callback(bot.changes.close)
        replan = bot.node.reconfigure if bot.node else lambda _: schedule.replan()
        reloader = Reloader(bot, config, tokens, active, terminal, [peers.reconfigure, replan])
        stack.push_async_callback(reloader.close)
        routes: Routes = {
            "board": (lambda words, _: board.answer(words)) if board else refusing("board_off"),
            "tui": lambda words, _: _answer_tui(bot, words),
            "reload": lambda *_: reloader.answer(),
            "peer": peers.answer,
        }
        await stack.enter_async_context(serving(bot, config.state_dir, routes))
        log.info("Running; pages go to %s", " and ".join(active.inboxes) or "the gateway")
        yield Daemon(bot, active.inboxes, reloader, retention)


async def _answer_tui(bot: Bot, words: list[str]) -> Reply:
    from ..frontends.tui import service  # most daemons never see a TUI

    return await service.answer(bot, words)


def _take_lease(config: Config) -> Lease:
    make_state_dir(config)
    lease, explain = Lease(config.state_dir), partial(say, state_dir=config.state_dir)
    try:
        lease.acquire()
    except LeaseHeld as held:
        zone = config.policy.timezone
        raise CannotRun(explain("problems.lease_held", holder=held.holder, zone=zone)) from None
    except OSError as error:
        raise CannotRun(explain("problems.bad_state", error=error)) from None
    return lease


async def _check_lease(bot: Bot, stop: asyncio.Event) -> None:
    while bot.engine.lease.held():
        bot.engine.clock.notice_jump()
        log_file.keep_short()
        await asyncio.sleep(CHECK_EVERY)
    stop.set()


async def _start_summaries(bot: Bot, schedule: SummarySchedule) -> None:
    for link in bot.links.values():
        await link.ready.wait()  # a late summary should tell of now, not of when we stopped
    if bot.gateway:
        await bot.gateway.ready.wait()
    await bot.look_at_verdicts()
    schedule.start()


async def _drain(bot: Bot) -> None:
    """Lets the writes that are under way end, so that a clean stop leaves no result unknown."""
    async with at_most(DRAIN_WAIT):
        for link in bot.links.values():
            await link.sender.drain()
    for link in bot.links.values():
        link.sender.stop()
