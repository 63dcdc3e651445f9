"""Finds and reads the skill that a handoff names, and proposes those that a trigger asks for."""

import asyncio
import hashlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ...adapters.agents import AgentUnavailable
from ...supervisor.model.commands import SUPERVISOR, Skill
from ...supervisor.model.enums import Refusal
from ...supervisor.model.policy import Trigger
from ...supervisor.model.watch import Watch
from ...supervisor.writing import handoffs
from ...supervisor.writing.handoffs import Proposal
from .engine import Engine
from .jobs import RETRY, Jobs
from .links import AgentLink

LARGEST_SKILL = 1_000_000


def _digest(skill: Skill) -> str:
    """The hash of the skill's file, or "" if it is empty or cannot be read in full."""
    with suppress(OSError, UnicodeDecodeError):
        if Path(skill.path).is_file():
            with Path(skill.path).open("rb") as file:
                data = file.read(LARGEST_SKILL + 1)
            body = data.decode("utf-8-sig").strip()
            body = body.split("\n---", 1)[-1] if body.startswith("---") else body
            if len(data) <= LARGEST_SKILL and body.strip():
                return hashlib.sha256(data).hexdigest()
    return ""


async def look_up(link: AgentLink, watch: Watch, name: str) -> Proposal:
    skills = await link.agent.skills(watch.cwd)
    matching = [skill for skill in skills if skill.name.casefold() == name.casefold()]
    if not matching:
        return Proposal(name, None, tuple(sorted({skill.name for skill in skills})))
    skill = next((skill for skill in matching if skill.name == name), matching[0])
    if link.shares_our_files:
        skill = replace(skill, digest=await asyncio.to_thread(_digest, skill))
    return Proposal(skill.name, skill)


def following_triggers(engine: Engine, links: Mapping[str, AgentLink]) -> Jobs[Trigger]:
    async def propose(watch: Watch, trigger: Trigger) -> None:
        while True:
            with suppress(AgentUnavailable):
                proposal = await look_up(links[watch.link], watch, trigger.skill)
                break
            await asyncio.sleep(RETRY)
        with suppress(Refusal), engine.step(watch) as step:  # the journal has the refusal
            watch.attempt.triggered.append(trigger.key)
            handoffs.propose(step, replace(proposal, gap=trigger.when), SUPERVISOR)

    return Jobs(engine, handoffs.due_trigger, propose)
