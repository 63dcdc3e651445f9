"""`run`: takes the lease, starts the parts, and stops them cleanly."""

import asyncio
import itertools
import logging
import os
import signal
from collections.abc import AsyncIterator, Coroutine, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from ...adapters.agents.codex.endpoint import Endpoint
from ...adapters.chats.terminal import Terminal
from ...adapters.store import damage
from ...adapters.store.lease import Lease, LeaseHeld
from ...adapters.waiting import at_most
from ...templates import words
from ...templates.words import say
from ..commands import summaries
from ..commands.context import Bot
from ..config import variables
from ..config.load import Config
from ..config.secrets import KeyringError, Secrets
from ..engine.background import in_background
from ..engine.breach_jobs import BreachJobs
from ..engine.clock import Clock
from ..engine.contract_jobs import ContractJobs
from ..engine.engine import Engine
from ..engine.skills import following_triggers
from ..engine.state import Damaged
from ..engine.timeline import Timeline
from ..frontends.chat.inbox_worker import InboxWorker
from ..frontends.peers.entry import Door
from ..frontends.tui.entry import open_to_tuis
from ..paging.pager import Pager
from ..paging.schedule import SummarySchedule
from . import chat_health, control_server, damaged_state, log_file, monitoring, wiring
from .active_chats import DRAIN_WAIT, ActiveChats, close_all
from .reloading import Reloader
from .retention import Retention

log = logging.getLogger(__name__)

HOUSEKEEPING = 5
KEYRING_RETRY = 60

T = TypeVar("T")


class CannotRun(Exception):
    """The message names the cause and the fix."""


@dataclass(frozen=True)
class Daemon:
    bot: Bot
    inboxes: Mapping[str, InboxWorker]
    stop: asyncio.Event
    reloader: Reloader
    retention: Retention


async def run(config: Config, as_node: bool = False) -> None:
    loop, stop, reload = asyncio.get_running_loop(), asyncio.Event(), asyncio.Event()
    terminals = list(filter(os.isatty, (0, 1, 2)))

    def hang_up() -> None:
        """A terminal that is closed sends the same signal, and must leave no bot behind."""
        (reload if all(map(os.isatty, terminals)) else stop).set()

    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stop.set)
    loop.add_signal_handler(signal.SIGHUP, hang_up)
    # systemd may start us before a login unlocks the keyring, and would soon give up on us.
    if "INVOCATION_ID" in os.environ and not terminals:
        await _unless_stopped(_until_tokens_are_readable(config), stop)
    if stop.is_set():
        return
    try:
        await _run(config, as_node, stop, reload)
    except Damaged:
        if not as_node:  # whose gateway pages that it is offline
            log.error("%s", say("problems.damaged_title"))
            stop.clear()
            await _unless_stopped(damaged_state.tell_chats(config), stop)
        raise
    log.info("Stopped")


async def _until_tokens_are_readable(config: Config) -> None:
    for tries in itertools.count():
        try:
            await asyncio.to_thread(Secrets(config.path).fetch, variables.named_by(config.file))
            return
        except KeyringError as error:
            if not tries:
                log.error("%s", say("tokens.waiting", problem=error))
        await asyncio.sleep(min(2**tries, KEYRING_RETRY))  # each try may bring up a dialog


async def _run(config: Config, as_node: bool, stop: asyncio.Event, reload: asyncio.Event) -> None:
    found = None
    try:
        async with (
            running(config, stop=stop, as_node=as_node) as daemon,
            in_background([partial(daemon.reloader.on, reload)]),
        ):
            engine = daemon.bot.engine
            with suppress(OSError):
                (config.state_dir / damaged_state.TOLD).unlink()
            found = await _unless_stopped(damaged_state.until_damaged(engine.store.db), stop)
            if not engine.lease.held():
                raise CannotRun(say("problems.lease_lost", state_dir=config.state_dir))
    except Exception as error:  # a stop writes to the state too
        if not damage.is_the_cause(error):
            raise
        found = found or error
    if found:
        raise Damaged(say("problems.damaged_state", state_dir=config.state_dir, error=found))


async def _unless_stopped(work: Coroutine[None, None, T], stop: asyncio.Event) -> T | None:
    working, stopping = asyncio.create_task(work), asyncio.create_task(stop.wait())
    try:
        await asyncio.wait([working, stopping], return_when=asyncio.FIRST_COMPLETED)
        return working.result() if working.done() else None
    finally:
        working.cancel()
        stopping.cancel()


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
    """A node has no chat and no summary of its own: it reports to its gateway."""
    wiring.require_role(config, as_node)
    clock, stop, tokens = clock or Clock(), stop or asyncio.Event(), Secrets(config.path)
    async with AsyncExitStack() as stack:
        lease = _take_lease(config)
        stack.callback(lease.release)
        store = wiring.open_store(config)
        stack.callback(store.db.close)
        catalog = wiring.catalog(config, tokens, endpoints)
        stack.push_async_callback(catalog.close)
        endpoints = endpoints or wiring.endpoints(config, tokens)
        terminal = None if as_node else terminal or Terminal()
        chats = (wiring.chats(config, tokens, store.db) or [terminal]) if terminal else []
        stack.push_async_callback(close_all, chats)
        if fatal := await chat_health.fatal_problems(chats):
            raise CannotRun("\n".join(fatal))
        words.preload("pages", "verdicts", "replies", "agent")

        engine = Engine(store, config.policy, clock, lease)
        stack.callback(engine.stop)
        stack.callback(clock.on_jump.clear)
        clock.on_jump.append(engine.tick_all)
        timeline = Timeline(engine)
        observes = not (as_node and config.file.node and not config.file.node.watch)
        hosts = {h.link: h for h in (wiring.hosts(config, engine, endpoints) if observes else ())}
        local = {name for name, endpoint in endpoints.items() if endpoint.socket}
        verifier = wiring.verifier(config)
        contract_jobs = ContractJobs(engine, verifier, wiring.judge(config, tokens), local)
        for worker in (
            contract_jobs,
            BreachJobs(engine, verifier, local),
            following_triggers(engine, hosts),
        ):
            stack.push_async_callback(worker.stop)
        pager = Pager(engine, chats)
        gateway = None if as_node else wiring.gateway(config, tokens, engine, pager, catalog)
        bot = Bot(engine, pager, hosts, {}, contract_jobs, catalog=catalog, gateway=gateway)
        active_chats = ActiveChats(bot, chats)
        schedule = SummarySchedule(engine, partial(summaries.post_summary, bot))
        stack.callback(schedule.stop)
        retention = Retention(bot, verifier, config.file.history.keep)
        door = Door(bot, config, tokens)
        monitors = monitoring.jobs(bot, config, tokens) + door.jobs()

        senders = [host.agent.run for host in hosts.values()]
        senders += [gateway.run] if gateway else []
        uplink = wiring.uplink(config, tokens, bot) if as_node else None
        await stack.enter_async_context(
            in_background([*senders, *([uplink.run] if uplink else [])])
        )
        if uplink:
            stack.push_async_callback(uplink.leave)
        stack.push_async_callback(active_chats.sending.aclose)
        stack.push_async_callback(active_chats.let_posts_end)
        stack.push_async_callback(_drain, bot)
        stack.push_async_callback(active_chats.hearing.aclose)
        await active_chats.start(wiring.places(config, tokens))
        intake = [
            *monitors,
            timeline.run,
            retention.run,
            contract_jobs.warm_up,
            partial(_keep_house, bot, stop),
            *([] if as_node else [partial(_summarise, bot, schedule)]),
        ]
        await stack.enter_async_context(in_background(intake))
        stack.enter_context(open_to_tuis(bot))
        parts = [door.reconfigure, uplink.reconfigure if uplink else lambda _: schedule.replan()]
        reloader = Reloader(bot, config, tokens, active_chats, terminal, parts)
        await stack.enter_async_context(reloader.offered())
        await stack.enter_async_context(control_server.serving(bot, config.state_dir, door))
        inboxes = active_chats.inboxes
        log.info("Running; pages go to %s", " and ".join(inboxes) or "the gateway")
        yield Daemon(bot, inboxes, stop, reloader, retention)


def _take_lease(config: Config) -> Lease:
    wiring.make_state_dir(config)
    lease = Lease(config.state_dir)
    try:
        lease.acquire()
    except LeaseHeld as held:
        facts = {
            "state_dir": config.state_dir,
            "holder": held.holder,
            "zone": config.policy.timezone,
        }
        raise CannotRun(say("problems.lease_held", **facts)) from None
    except OSError as error:
        raise CannotRun(
            say("problems.bad_state", state_dir=config.state_dir, error=error)
        ) from None
    return lease


async def _keep_house(bot: Bot, stop: asyncio.Event) -> None:
    while bot.engine.lease.held():
        bot.engine.clock.notice_jump()
        log_file.keep_short()
        await asyncio.sleep(HOUSEKEEPING)
    stop.set()


async def _summarise(bot: Bot, schedule: SummarySchedule) -> None:
    for host in bot.links.values():
        await host.ready.wait()  # a late summary should tell of now, not of when we stopped
    if bot.gateway:
        await bot.gateway.ready.wait()
    schedule.start()


async def _drain(bot: Bot) -> None:
    """Let calls that are under way end, so that a clean stop leaves no result unknown."""
    async with at_most(DRAIN_WAIT):
        for host in bot.links.values():
            await host.sender.drain()
    for host in bot.links.values():
        host.sender.stop()
