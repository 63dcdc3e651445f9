"""State that an earlier release wrote opens, whole, in this one."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from harness.world import EVERYTHING

STATES = sorted(Path(__file__).with_name("states").glob("*.sql"))


@pytest.mark.parametrize("dump", STATES, ids=lambda path: path.stem)
async def test_threads_pages_grants_and_history_survive(world, dump):
    world.configure(watch=[{"cwd": "/srv/shop", "allow": EVERYTHING}])
    world.state_dir.mkdir()
    with closing(sqlite3.connect(world.state_dir / "state.db")) as db:
        db.executescript(dump.read_text())

    threads = (await world.ask("status"))["threads"]

    assert [thread["state"] for thread in threads] == ["terminal", "attention", "progressing"]
    assert threads[0]["validation"]["exitCodes"] == [0]
    assert threads[1]["grant"]["remaining"]["answer"] == 19
    approval, handoff = (await world.ask("show"))["pages"]
    assert "git push origin release" in approval["text"] and "careful-tests" in handoff["text"]
    assert "finish" in [
        entry.get("decision") for entry in (await world.ask("why", "t1"))["entries"]
    ]
    assert "denied" in [entry.get("what") for entry in (await world.ask("log"))["entries"]]
    (target,) = (await world.ask("checkpoint", "t2"))["targets"]
    assert [gate["kind"] for gate in target["open_gates"]] == ["approval"]
