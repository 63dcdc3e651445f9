"""State that an earlier release wrote opens, whole, in this one."""

import sqlite3
import time
from contextlib import closing

import pytest

from threadwarden.adapters.store.schema import MIGRATIONS

from harness import STATES
from harness.world import EVERYTHING

STORED = sorted(STATES.glob("*.sql"))
WITH_A_NODE = [dump for dump in STORED if dump.stem != "version-1"]


def put_back(world, dump):
    world.configure(watch=[{"cwd": "/srv", "allow": EVERYTHING}])
    world.state_dir.mkdir()
    with closing(sqlite3.connect(world.state_dir / "state.db")) as db:
        db.executescript(dump.read_text())
        with db:  # this chat is a new one, and would give the same numbers to other messages
            db.execute("UPDATE outbox SET ref = ref || '000'")
        world.clock.skipped = db.execute("SELECT max(at) FROM journal").fetchone()[0] - time.time()


def test_the_present_schema_has_been_recorded():
    recorded = [dump.stem for dump in STORED]
    assert f"version-{len(MIGRATIONS)}" in recorded, "run: pytest tests/bot/fleet/record_state.py"


@pytest.mark.parametrize("dump", WITH_A_NODE, ids=lambda path: path.stem)
async def test_queued_pages_keys_deltas_and_nodes_survive(world, dump):
    put_back(world, dump)

    await world.start_bot(attached=False)

    await world.telegram.expect("deploy needs your approval", "make deploy")
    store = world.daemon.bot.engine.store
    assert [(node.id, len(node.approved)) for node in store.roster.all()] == [("laptop", 4)]
    watch = world.daemon.bot.lookup("t4")
    assert watch.pending.delta and store.watches.receipt(watch, "port-0001")
    await world.stop()
    assert not [m for m in world.telegram.take_all() if m.has("approval")]  # but Codex is lost


@pytest.mark.parametrize("dump", STORED, ids=lambda path: path.stem)
async def test_threads_pages_grants_and_history_survive(world, dump):
    put_back(world, dump)

    threads = (await world.ask("status"))["threads"][:3]

    assert [thread["state"] for thread in threads] == ["terminal", "attention", "progressing"]
    assert threads[0]["validation"]["exitCodes"] == [0]
    assert threads[1]["grant"]["remaining"]["answer"] == 19
    approval, handoff, *_ = (await world.ask("show"))["pages"]
    assert "git push origin release" in approval["text"] and "careful-tests" in handoff["text"]
    assert "finish" in [
        entry.get("decision") for entry in (await world.ask("why", "t1"))["entries"]
    ]
    assert "denied" in [entry.get("what") for entry in (await world.ask("log"))["entries"]]
    (target,) = (await world.ask("checkpoint", "t2"))["targets"]
    assert [gate["kind"] for gate in target["open_gates"]] == ["approval"]


@pytest.mark.parametrize("dump", STORED, ids=lambda path: path.stem)
async def test_doctor_reads_it_and_leaves_it_unmigrated(world, dump):
    put_back(world, dump)
    before = (database := world.state_dir / "state.db").read_bytes()

    result = await world.cli("doctor")

    assert result.err == ""
    assert "warn  daemon" in result.out and "fail  state" not in result.out
    assert database.read_bytes() == before
