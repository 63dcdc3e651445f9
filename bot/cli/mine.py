"""`mine`: friction that recurs in the journal, as a report that is safe to publish."""

import json
import sqlite3
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ...adapters.agents.installed import installed_skills
from ...adapters.control_socket import DATABASE
from ...adapters.store.damage import DamagedState
from ...adapters.store.database import NewerState
from ...adapters.store.reading import ReadOnlyState, read_state
from ...supervisor.mining.candidates import Candidate, candidates
from ...supervisor.mining.tally import Tally
from ...templates.words import say
from ..config.load import load_config
from ..setup.output import show

MOST_CANDIDATES = 100


def mine(config: str | None, as_json: bool) -> int:
    state_dir = load_config(config).state_dir
    try:
        found = report(state_dir)
    except (DamagedState, NewerState, OSError, sqlite3.Error) as error:
        names = {DamagedState: "damaged_state", NewerState: "newer_state"}
        problem = names.get(type(error), "bad_state")
        show(say(f"problems.{problem}", state_dir=state_dir, error=error), is_error=True)
        return 1
    show(json.dumps(found) if as_json else say("mining.report", **found))
    return 0


def report(state_dir: Path) -> dict[str, Any]:
    tally, folders = read_state(state_dir / DATABASE, _read) or (Tally(), [])
    skills = installed_skills(folders)
    found = candidates(tally.observations(), skills)
    return {
        "journal_rows": tally.rows,
        "skipped_rows": tally.skipped,
        "runs_with_friction": tally.runs,
        "skills_checked": len(skills),
        "candidates": [_row(candidate) for candidate in found[:MOST_CANDIDATES]],
        "candidates_left_out": len(found[MOST_CANDIDATES:]),
    }


def _read(state: ReadOnlyState) -> tuple[Tally, list[str]]:
    tally = Tally()
    for row in state.journal():
        tally.add(*row)
    return tally, state.folders()


def _row(candidate: Candidate) -> dict[str, Any]:
    seen, lesson = candidate.seen, candidate.lesson
    problem, mechanism, boundary, disproof = say(f"mining.{lesson.name}").split("\n")
    return {
        "observation_class": lesson.observation_class,
        "occurrences": seen.occurrences,
        "observed": asdict(seen),
        "generic_trigger": say("mining.trigger", seen=seen),
        "inferred_problem": problem,
        "severity": lesson.severity,
        "confidence": candidate.confidence,
        "mechanism": mechanism,
        "candidate_surface": lesson.surface,
        "safety_boundary": boundary,
        "existing_overlap": say("mining.overlap", seen=seen, skills=candidate.overlap),
        "validation_scenario": disproof,
        "decision": candidate.decision,
    }
