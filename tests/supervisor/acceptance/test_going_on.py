"""The night goes on by itself, also for a thread with no contract."""

from threadwarden.supervisor.model.commands import SUPERVISOR, Write
from threadwarden.supervisor.model.enums import Action, Delivery
from threadwarden.supervisor.model.watch import Grant, Turn, Watch
from threadwarden.supervisor.model.work import Decision, HandoffInstruction, TurnEnd
from threadwarden.supervisor.writing.writes import kept_writes

from harness.shop import DONE, FIX, under_contract
from harness.waiting import eventually

SHALL_I = "@say Chapter 2 is written. Shall I go on with chapter 3?"


async def test_a_passing_model_error_is_tried_again_and_pages_nobody(world):
    await world.start()
    world.model.react("[Threadwarden recover", "@say Here is the list.")
    thread = await world.thread()
    await thread.run("@http 500")
    await thread.expect_status(note="about to recover")

    await world.advance(seconds=6)

    await world.expect_write("cut short")
    await world.telegram.expect("ended its turn", "Here is the list.")


async def test_a_turn_that_died_with_codex_is_resumed(world):
    await world.start()
    world.model.react("[Threadwarden recover", "@say Here is the list.")
    await (thread := await world.thread()).work()

    await world.kill_codex()
    await world.start_codex()
    await thread.expect_status(note="about to recover")
    await world.advance(hours=-2)  # a clock that is set back must not put it off
    await world.advance(seconds=6)

    await world.expect_write("cut short")
    await world.telegram.expect("ended its turn", "Here is the list.")
    assert all(page.has("lost from sight", "✓") for page in world.telegram.take_all())


async def test_a_rule_with_nothing_to_test_can_go_on_but_is_never_verified(world):
    await world.start(rule={"go_on": True})
    world.model.react("[Threadwarden continue", DONE, *[SHALL_I] * 2)
    thread = await world.thread()

    await thread.prompt(SHALL_I)

    await world.expect_write("Go on with the task")
    await world.telegram.expect("ended its turn (unverified)")
    await thread.expect_status(state="idle", verdict="unverified")
    await thread.prompt(SHALL_I)
    await world.telegram.expect("Two rounds in a row changed nothing")
    for _ in range(2):
        await world.expect_write("Go on with the task")


async def test_a_busy_build_is_no_stall_and_a_rule_has_its_own_stall(world):
    world.codex.configure(sandbox="workspace-write")
    await world.start(rule={"stall": "2m"}, watchdog={"steer": False})
    thread = await world.thread()
    await thread.work("@run sleep 0.5 ;; @run until [ -e built ]; do :; done; sleep 600")
    watch = world.daemon.bot.engine.watches["t1"]
    await eventually(lambda: "built" in watch.recent.command)

    await world.advance(minutes=3)
    await eventually(lambda: world.clock.now() - watch.progress.timed_from < 60)
    await world.expect_silence()
    (thread.cwd / "built").touch()
    await world.advance(minutes=3)

    await world.telegram.expect("stalled", "Running: until")


async def test_a_thread_gets_a_finish_line_of_its_own(world):
    thread = await under_contract(world, allow={})
    named = ["--passes", "test_sum", "--passes", "test_discount"]
    assert (await world.ask("watch", "t1", *named))["ok"]

    await thread.prompt(f"{FIX} ;; {DONE}")

    page = await world.telegram.expect("did not pass: test_discount")
    assert "test_sum" not in page.text


def test_an_instruction_is_remembered_as_sent_however_many_writes_fail_after_it():
    instruction = HandoffInstruction("n0", "d", Decision.RECOVER, "recover", "Go on.", 0)
    watch = Watch("t1", "", "", "", Grant(0), turn=Turn("a"))
    watch.turn.end = TurnEnd("e", instruction=instruction)
    for number in range(9):
        write = Write(str(number), Action.CONTINUE, Action.CONTINUE, "", "", "", SUPERVISOR, 0, "a")
        write.delivery, write.dismissed = Delivery.NOT_DELIVERED, True
        watch.writes.append(write)
    watch.writes[0].instruction = instruction

    assert [write.id for write in kept_writes(watch)] == ["0", "5", "6", "7", "8"]
