"""Journals, with rows as the rules write them."""

import json
import sqlite3
from contextlib import closing

from threadwarden.adapters.store.schema import MIGRATIONS


def write_journal(state_dir, rows, version=None):
    """Rows are a handle, an event and its facts. The file is as a clean stop leaves it."""
    state_dir.mkdir(exist_ok=True)
    (state_dir / "state.db").unlink(missing_ok=True)
    with closing(sqlite3.connect(state_dir / "state.db")) as db:
        db.executescript(
            "PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL; BEGIN;"
            f"{''.join(MIGRATIONS[:version])}; PRAGMA user_version = {version or len(MIGRATIONS)};"
        )
        db.executemany(
            "INSERT INTO journal (at, handle, event, facts) VALUES (0, ?, ?, ?)",
            [
                (h, e, facts if isinstance(facts, str) else json.dumps(facts))
                for h, e, facts in rows
            ],
        )
        db.commit()


def approval(answer="approved", **asked):
    page = {"page": "p1", "kind": "approval"}
    return [
        ("paged", page | {"detail": "command"} | asked),
        ("closed", page | {"what": answer, "by": "Ada"}),
    ]


def verification(*issues, command="pytest -q", reused=False):
    code = int("command_failed" in issues)
    run = {"command": command, "exit_code": code, "tests": None, "output": None, "hidden": False}
    facts = {"checkpoint": "c1", "verdict": "failed", "tree": "0" * 40, "reused": reused}
    return [("verification", facts | {"runs": [run], "issues": list(issues)})]


def decision(what, why):
    return [("decision", {"id": "d1", "checkpoint": "c1", "decision": what, "why": why})]


def delivery(action, how, why=""):
    return [("delivery", {"id": "w1", "action": action, "delivery": how, "why": why})]


def on_threads(count, rows):
    return [(f"t{number}", *row) for number in range(count) for row in rows]


EVERY_FRICTION = [
    *approval(),
    *approval(asked="git push"),
    *approval(asked="test run"),
    *approval(asked="package install"),
    *approval(asked="file change"),
    *approval(asked="other command", group=7),
    *approval("denied", asked="file deletion"),
    *verification("command_failed", "uncommitted", "outside_paths", "coverage_gaps"),
    *verification("test_deleted", "timed_out"),
    *decision("escalate", "danger"),
    *decision("escalate", "no_change"),
    *delivery("steer", "not-delivered", "turn_ended"),
    *[
        ("no_progress", {"cause": cause})
        for cause in ("command_silent", "excessive_read_only", "no_productive_ever")
    ],
    *[
        ("paged", {"page": "p2", "kind": kind, "detail": detail})
        for kind, detail in (
            ("failed", "context_window"),
            ("failed", "cut"),
            ("question", ""),
            ("question", "low_confidence"),
            ("ended", ""),
        )
    ],
    ("refused", {"verb": "steer", "missing": ["authorization"], "by": "Ada", "user": "1001"}),
    ("instruction", {"id": "i1", "template": "retry", "held": "spent"}),
    ("checkpoint", {"id": "c1", "label": "asks_to_continue", "danger": None}),
    ("held", {"id": "h1", "skill": "careful-tests", "by": "Ada", "channel": "slack"}),
    ("handoff", {"id": "h2", "skill": "careful-tests", "decision": "send", "gap": "stated"}),
    ("lapsed", {"id": "h1"}),
    ("acknowledged", {"id": "w2", "revision": "r1", "status": "conflict", "conflicts": ["port"]}),
    ("breach", {"reason": "policy_violation", "files": 2}),
]
