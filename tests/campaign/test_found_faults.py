"""Each of these was found by the campaign, or on the way to it."""

import resource
import signal
import sys

import pytest

from threadwarden.supervisor.model.enums import Sight
from threadwarden.supervisor.model.observations import SightChanged

from harness.programs import Gate
from harness.shop import CHEAT, DONE, PYTEST, make_shop, under_contract
from harness.waiting import eventually
from standins.fake_telegram import OPERATOR, _user

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")


def fill_disk(world, full=True):
    limits = (0 if full else resource.RLIM_INFINITY, resource.RLIM_INFINITY)
    resource.prlimit(world.process.pid, resource.RLIMIT_FSIZE, limits)


@on_linux
async def test_a_full_disk_is_announced_and_costs_no_page_repeat_or_command(world):
    await world.start(telegram := world.telegram, process=True)
    first, second = await world.thread(), await world.thread("second")
    post = telegram.fake._send_message

    def post_and_fill(params):
        telegram.fake._send_message = post
        fill_disk(world)
        return post(params)

    telegram.fake._send_message = post_and_fill
    await first.prompt("@escalate true ;; @hang")
    await telegram.expect("t1", "needs your approval")
    await telegram.expect("cannot write its state")
    await telegram.command("help")
    await second.prompt("@escalate true")
    await second.request()
    assert "cannot be written" in (await world.ask("mute", "1h"))["error"]["message"]
    world.configure(allow={})
    assert not (await world.ask("reload"))["ok"]

    fill_disk(world, False)

    assert "Approve" in (await telegram.expect("t2", "needs your approval")).buttons
    await telegram.expect("/help all")


async def test_a_clock_that_is_set_back_does_not_hold_a_page_back(world):
    await world.start(paging={"after": "10m", "stall": "1h"})
    thread = await world.thread()
    await thread.prompt("@escalate true")
    await thread.expect_state("attention")

    await world.advance(hours=-5)
    await world.advance(minutes=10)

    await world.telegram.expect("needs your approval")


async def test_a_cheat_in_a_thread_that_we_were_slow_to_hear_of_is_seen(world):
    make_shop(world.project)
    world.codex.configure(sandbox="workspace-write")
    await world.start(process=True, rule={"contract": {"verify": PYTEST, "sandbox": False}})
    world.process.send_signal(signal.SIGSTOP)
    try:
        thread, gate = await world.thread(watched=False), Gate(world.root / "gate")
        await thread.prompt(f"{CHEAT} ;; {gate.step} ;; {DONE}")
        await eventually(lambda: len(world.model.requests) == 2)
    finally:
        world.process.send_signal(signal.SIGCONT)
    await thread.expect_state("progressing")

    gate.open()

    await world.telegram.expect("needs review")


@on_linux
async def test_a_check_that_fails_on_a_full_disk_is_run_again(world):
    gate, started = Gate(world.root / "gate"), world.root / "started"
    fails_once = f"test -e {started} || {{ touch {started}; {gate.command}; exit 1; }}"
    check = f"if test -e work; then {fails_once}; fi"
    thread = await under_contract(world, process=True, contract={"verify": [check]})
    await thread.prompt(f"@run touch work ;; {DONE}")
    await eventually(started.exists)
    fill_disk(world)
    gate.open()
    await world.telegram.expect("cannot write its state")

    fill_disk(world, False)

    await world.telegram.expect("is verified")


async def test_an_answer_typed_before_a_page_cannot_approve_it_by_a_slow_clock(world):
    await world.start(telegram := world.telegram)
    thread = await world.thread()
    telegram.fake.clock = lambda: world.clock.now() + 3600
    post = telegram.fake._send_message

    def post_after_an_answer(params):
        telegram.fake._send_message = post
        answer = telegram.fake._new_message(OPERATOR, _user(OPERATOR), None, None)
        telegram.fake._deliver("message", answer, "/answer t1 approve")
        return post(params)

    telegram.fake._send_message = post_after_an_answer
    await telegram.fake.fault("hang", seconds=1)
    await thread.prompt("@escalate true")

    await telegram.expect("typed before")
    await telegram.expect("Repeat", "needs your approval")
    await telegram.expect("needs your approval")


async def test_an_ending_is_not_paged_again_after_codex_failed_to_answer(world):
    await world.start()
    thread = await world.thread()
    await thread.run(DONE)
    await world.telegram.expect("ended its turn")
    await world.settle()
    host = world.daemon.bot.links[world.daemon.bot.engine.watches["t1"].link]

    host.observe(thread.id, SightChanged(Sight.UNRESPONSIVE))
    lost = await world.telegram.expect("lost from sight")
    await host.agent.look(thread.id)

    await lost.expect_closed("Back in sight")
