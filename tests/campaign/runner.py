"""Plays the workload under faults, lets all come to rest, and calls the checker."""

import asyncio
import math
import random
import sqlite3
import time
from contextlib import closing
from dataclasses import dataclass

from campaign import checker
from campaign.chat_faults import ChatFaults
from campaign.chats import CHATS
from campaign.codex_episodes import Codex
from campaign.faults import MachineFaults
from campaign.journal import read_journal, with_replaced
from campaign.ledger import Ledger
from campaign.stage import Stage
from campaign.state_faults import StateFaults
from campaign.workload import Workload

from harness.waiting import eventually

CALM = 0.4  # at most, between two faults
BEFORE_AN_UPGRADE = 8


@dataclass
class Plan:
    seed: int
    faults: int  # at least; each kind also hits, and each episode plays out, at least once
    threads: int = 6
    minutes: float = math.inf  # after which no further fault or episode begins
    parts: tuple = (Codex,)
    chats: tuple = CHATS
    kinds: tuple[str, ...] | None = None  # of fault; by default all
    episodes: tuple | None = None  # by default all of the parts'
    sabotage: tuple[str, ...] = ()  # each as MODULE:FUNCTION, within `campaign`
    release: str | None = None  # the commit that runs first, and is upgraded in mid-run


@dataclass
class Outcome:
    ledger: Ledger
    findings: checker.Findings


async def run(plan, root, codex_databases=()):
    async with Stage(root, plan, codex_databases) as stage:
        workload = Workload(stage)
        async with asyncio.TaskGroup() as tasks:
            for _ in range(plan.threads):
                tasks.create_task(workload.keep_playing())
            until = time.monotonic() + 60 * plan.minutes
            await _strike(stage, plan, until)
            workload.finish(play_the_rest=time.monotonic() < until and not stage.ledger.mishaps)
        await _come_to_rest(stage)
    for scene in workload.scenes:
        scene.take_stock()
    journals, ledger = {}, stage.ledger
    for machine in stage.machines:
        if "Traceback" in machine.bot.log_file.read_text(errors="replace"):
            ledger.mishaps.append(f"there is a traceback in {machine.bot.log_file}")
        replaced = [journal for name, journal in ledger.replaced_journals if name == machine.name]
        last = read_journal(machine.bot.state_dir / "state.db")
        journals[machine.name] = with_replaced(last, replaced)
    return Outcome(ledger, checker.check(ledger, journals))


async def _strike(stage, plan, until):
    """Each machine, the chats and each part has a deck of faults, and all are dealt at once."""
    hits, mishaps = stage.ledger.faults, stage.ledger.mishaps

    async def deal(number, make):
        rng = random.Random(f"faults {plan.seed} {number}")
        kinds, deck = make(rng), []
        names = [name for name in kinds if plan.kinds is None or name in plan.kinds]
        while names and not mishaps and time.monotonic() < until:
            missing = [name for name in names if not hits[name]]
            if hits.total() >= plan.faults and not (deck := missing):
                return
            deck = deck or list(names)
            if await kinds[name := deck.pop(rng.randrange(len(deck)))]():
                hits[name] += 1
            if number < len(stage.machines):  # most of a machine's faults need its bot
                await stage.machines[number].bot.attached()
            await asyncio.sleep(rng.uniform(0, CALM))
            while stage.waiting_for_calm and not mishaps:
                await asyncio.sleep(0.1)

    for machine in stage.machines if plan.release else ():  # a gateway goes before its nodes
        rng = random.Random(f"upgrade {plan.seed} {machine.name}")
        await asyncio.sleep(rng.uniform(BEFORE_AN_UPGRADE / 2, BEFORE_AN_UPGRADE))
        hits["upgrade"] += await StateFaults(machine, rng).upgrade()
        await machine.bot.attached()
    decks = [lambda rng, m=machine: MachineFaults(m, rng).by_name for machine in stage.machines]
    decks += [lambda rng: ChatFaults(stage, rng).by_name, *(part.faults for part in stage.parts)]
    await asyncio.gather(*(deal(number, make) for number, make in enumerate(decks)))


async def _come_to_rest(stage):
    for chat in stage.chats:
        chat.mend()
    calm = 0

    async def at_rest():
        nonlocal calm
        if _owes_a_notice(stage):
            stage.pass_time(3600)  # its longest pause
        channels = (await stage.bot.attached())["channels"]
        idle = stage.chats[0].all_confirmed and not any(each["queued"] for each in channels)
        calm = (calm + 1) * idle
        return calm >= 4 or await asyncio.sleep(0.25)

    try:
        for part in stage.parts:
            await part.come_to_rest()
        await eventually(at_rest, patience=120)
    except AssertionError:
        stage.ledger.mishaps.append("the bot never emptied its queues")


def _owes_a_notice(stage):
    with closing(sqlite3.connect(stage.bot.state_dir / "state.db")) as db:
        return db.execute("SELECT 1 FROM outbox WHERE state = 'doubted'").fetchone()
