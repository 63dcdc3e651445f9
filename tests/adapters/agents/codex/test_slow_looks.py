"""Events wait while a thread is read, and so can be older than what the look finds."""

import asyncio

from harness.programs import Gate
from harness.waiting import eventually
from harness.wiretap import about


async def test_turns_that_pass_during_a_look_page_once_each(world, tap):
    await tap.start()
    thread, gate = await world.thread(), Gate(world.root / "gate")
    await thread.work(f"{gate.step} ;; @say The first answer.")
    await tap.subscribed(thread)
    await thread.expect_state("progressing")

    tap.hold = about("thread/read", thread)
    looking = asyncio.create_task(world.ask("watch", "t1"))
    await eventually(lambda: tap.held)
    gate.open()
    await thread.ended()
    await thread.run("@say The second answer.")
    await eventually(lambda: len(list(filter(about("turn/completed", thread), tap.heard))) == 2)
    await tap.release()
    await looking

    await world.telegram.expect("The first answer")
    await world.telegram.expect("The second answer")
