"""Plays the workload under faults, lets all come to rest, and calls the checker."""

import asyncio
import random
import sqlite3
from contextlib import closing
from dataclasses import dataclass

from campaign import checker
from campaign.faults import Faults
from campaign.ledger import Ledger
from campaign.stage import Stage
from campaign.workload import EPISODES, Workload

from harness.waiting import eventually

CALM = 0.4  # at most, between two faults


@dataclass
class Plan:
    seed: int
    faults: int  # at least; each kind also hits, and each episode plays out, at least once
    threads: int = 6
    kinds: tuple[str, ...] | None = None  # of fault; by default all
    episodes: tuple = tuple(EPISODES)
    sabotage: tuple[str, ...] = ()


@dataclass
class Outcome:
    ledger: Ledger
    findings: checker.Findings


async def run(plan, root, codex_databases=()):
    async with Stage(root, plan.sabotage, codex_databases) as stage:
        workload = Workload(stage, plan.seed, plan.episodes)
        async with asyncio.TaskGroup() as tasks:
            for _ in range(plan.threads):
                tasks.create_task(workload.keep_playing())
            await _strike(stage, plan)
            workload.finish()
        await _come_to_rest(stage)
    for scene in workload.scenes:
        scene.take_stock()
    if "Traceback" in stage.bot.log_file.read_text(errors="replace"):
        stage.ledger.mishaps.append(f"there is a traceback in {stage.bot.log_file}")
    journal = checker.read_journal(stage.bot.state_dir / "state.db")
    return Outcome(stage.ledger, checker.check(stage.ledger, journal))


async def _strike(stage, plan):
    """Faults of the machine follow one another. Those of the chats fall among them."""
    rng, hits = random.Random(f"faults {plan.seed}"), stage.ledger.faults
    faults = Faults(stage, rng)

    async def deal(kinds, rounds):
        names = [name for name in kinds if plan.kinds is None or name in plan.kinds]
        deck = rng.sample(names * rounds, len(names) * rounds)
        while deck and not _enough(plan, hits, names) and not stage.ledger.mishaps:
            if await kinds[name := deck.pop()]():
                hits[name] += 1
            elif not hits[name]:
                deck.insert(0, name)
            await stage.bot.attached()
            await asyncio.sleep(rng.uniform(0, CALM))
            while stage.waiting_for_calm:
                await asyncio.sleep(0.1)

    while not stage.ledger.mishaps:
        await asyncio.gather(deal(faults.of_the_machine, 1), deal(faults.of_a_chat, 3))
        if hits.total() >= plan.faults:
            return


def _enough(plan, hits, names):
    return hits.total() >= plan.faults and all(hits[name] for name in names)


async def _come_to_rest(stage):
    for chat in stage.chats:
        chat.mend()
    calm = 0

    async def at_rest():
        nonlocal calm
        channels = (await stage.bot.attached())["channels"]
        idle = stage.chats[0].all_confirmed and not any(each["queued"] for each in channels)
        calm = (calm + 1) * idle
        return calm >= 4 or await asyncio.sleep(0.25)

    try:
        if _owes_a_notice(stage):
            stage.bot.set_clock(stage.slept + 2 * 3600)  # past its longest pause
        await eventually(at_rest, patience=120)
    except AssertionError:
        stage.ledger.mishaps.append("the bot never emptied its queues")


def _owes_a_notice(stage):
    with closing(sqlite3.connect(stage.bot.state_dir / "state.db")) as db:
        return db.execute("SELECT 1 FROM outbox WHERE state = 'doubted'").fetchone()
