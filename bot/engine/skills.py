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
from ...supervisor.model.step import Step
from ...supervisor.model.watch import Watch
from ...supervisor.writing import handoffs
from ...supervisor.writing.handoffs import Proposal
from .engine import Engine
from .jobs import RETRY, Jobs
from .links import AgentLink

LARGEST_SKILL = 1_000_000


def _digest(skill: Skill) -> str:
    """Returns the hash of the skill's file, or "" if it is empty or cannot be read in full."""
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


class TriggerJobs(Jobs[Trigger]):
    def __init__(self, engine: Engine, links: Mapping[str, AgentLink]) -> None:
        super().__init__(engine)
        self._links = links

    def _wanted(self, step: Step) -> Trigger | None:
        return handoffs.due_trigger(step)

    async def _work(self, watch: Watch, job: Trigger) -> None:
        while True:
            with suppress(AgentUnavailable):
                proposal = await look_up(self._links[watch.link], watch, job.skill)
                break
            await asyncio.sleep(RETRY)
        with suppress(Refusal), self._engine.step(watch) as step:  # the journal has the refusal
            watch.attempt.triggered.append(job.key)
            handoffs.propose(step, replace(proposal, gap=job.when), SUPERVISOR)
