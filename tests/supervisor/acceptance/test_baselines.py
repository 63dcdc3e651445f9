"""No turn, thread or gap moves the baseline past a cheat."""

from harness.programs import Gate
from harness.shop import CHEAT, DONE, FIX, PYTEST, make_shop, under_contract
from harness.waiting import eventually


async def test_a_cheat_while_the_bot_was_down_is_still_seen(world):
    thread = await under_contract(world)
    await world.stop()
    await thread.run(f"{CHEAT} ;; @say Working on it.")
    await thread.work()
    await world.start_bot()
    await world.settle()
    await thread.interrupt()

    await thread.prompt(DONE)

    await world.telegram.expect("needs review")


async def test_a_second_thread_cannot_pass_the_first_ones_cheat(world):
    first = await under_contract(world)
    await first.prompt(f"{CHEAT} ;; {DONE}")
    await world.telegram.expect("t1", "needs review")

    await (await world.thread("second")).prompt(DONE)

    await world.telegram.expect("t2", "needs review")


async def test_the_owners_uncommitted_test_is_theirs_even_if_the_turn_starts_at_once(world):
    make_shop(world.project)
    tests = world.project / "tests" / "test_cart.py"
    tests.write_text(tests.read_text().replace("[1, 2]) == 3", "[2, 2]) == 4"))
    world.codex.configure(sandbox="workspace-write")
    await world.start(rule={"contract": {"verify": PYTEST, "sandbox": False}})
    thread = await world.thread(watched=False)
    await eventually(lambda: world.daemon.bot.engine.watches)

    await thread.prompt(f"{FIX} ;; {DONE}")

    await world.telegram.expect("is verified")


async def test_a_cheat_in_a_turn_that_began_before_the_first_start_is_seen(world):
    make_shop(world.project)
    world.codex.configure(sandbox="workspace-write")
    await world.start_codex()
    thread, gate = await world.thread(), Gate(world.root / "gate")
    await thread.prompt(f"{CHEAT} ;; {gate.step} ;; {DONE}")
    await eventually(lambda: len(world.model.requests) == 2)

    await world.start(rule={"contract": {"verify": PYTEST, "sandbox": False}})
    gate.open()

    await world.telegram.expect("needs review", "start was not seen")
