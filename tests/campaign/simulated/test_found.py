"""Faults that the simulated campaign has found."""

from contextlib import closing
from pathlib import Path

import pytest

from threadwarden.adapters.store import backups
from threadwarden.bot.commands import dispatch, grammar
from threadwarden.bot.config.load import parse_config
from threadwarden.supervisor.model.enums import Source, TurnStatus

from harness.simulation import FOLDER, Simulation

CONFIG = f'[[watch]]\ncwd = "{FOLDER}"\nallow = {{ steer = 1 }}'


@pytest.fixture
def sim(tmp_path):
    policy = parse_config(Path("/config.toml"), CONFIG).policy
    with closing(Simulation(tmp_path, policy, source=Source.TMUX)) as sim:
        sim.run(sim.start)
        yield sim


def steer(sim, key):
    command = grammar.parse(grammar.split(f"steer t1 user_request {key}"), local=True)
    return sim.run(lambda: dispatch.execute(sim.bot, command, sim.bot.local_origin("cli")))


def test_a_steer_whose_proof_a_crash_has_lost_is_not_called_undelivered(sim):
    sim.thread.start(by_owner=True)
    sim.run(sim.tell)
    sim.next_send = "is lost as we crash"  # a screen would look the same if it had arrived
    steer(sim, "key-0001")

    sim.thread.end(TurnStatus.COMPLETED, "Done.")
    sim.run(sim.tell)

    assert [write.delivery for write in sim.engine.watches["t1"].writes] == ["delivery-unknown"]


def test_a_turn_from_before_a_restore_does_not_renew_the_grant_again(sim):
    sim.time.loop.run_until_complete(sim.stop())
    sim.thread.start(by_owner=True)  # the replaced state saw this, and may have steered it
    backups.disarm(sim.store, sim.time.now())
    sim.run(sim.start)

    assert steer(sim, "key-0001").data["error"]["code"] == "GATE_VIOLATION"

    sim.thread.end(TurnStatus.COMPLETED, "Done.")
    sim.thread.start(by_owner=True)
    sim.run(sim.tell)
    assert steer(sim, "key-0002").data["ok"]


def test_a_silence_from_before_a_restore_is_paged_as_a_repeat(sim):
    sim.thread.start(by_owner=True)
    sim.run(sim.tell)
    sim.time.loop.run_until_complete(sim.stop())
    backups.disarm(sim.store, sim.time.now())  # the replaced state may have paged its stall

    sim.run(sim.start, seconds=100)
    sim.run(sim.look, seconds=800)  # which starts the stall's timer again

    (page,) = sim.read_chat()
    assert "stalled" in page.card.text and page.repeat


def test_a_post_that_was_under_way_in_the_backup_is_repeated_with_a_mark(sim):
    """A chat that posts each key once is simply sent it again, but a restore changes the keys."""
    sim.thread.start(by_owner=True)
    sim.thread.ask()
    sim.run(sim.tell, seconds=60)
    outbox = sim.store.outbox
    outbox.sending(outbox.waiting("chat"), sim.time.now())

    backups.disarm(sim.store, sim.time.now())

    assert [(row.state, row.repeat) for row in outbox.waiting("chat")] == [("queued", True)]


def test_a_stall_is_paged_when_the_watchdogs_abort_goes_astray(tmp_path):
    text = f'watchdog.on_exhausted = "abort"\n{CONFIG.replace("steer", "abort")}'
    with closing(Simulation(tmp_path, parse_config(Path("/config.toml"), text).policy)) as sim:
        sim.run(sim.start)
        sim.thread.start(by_owner=True)
        sim.next_send = "is refused"

        sim.run(sim.tell, seconds=1200)

        kinds = {page.cause.kind for page in sim.engine.watches["t1"].open_pages}
        assert kinds == {"stalled", "undelivered"}
