"""A task's thread is started once, with nothing but its folder."""

import pytest

from harness.queue import Night, make_project, writes
from harness.waiting import eventually


@pytest.mark.parametrize("held", ["thread/start", "turn/start"])
async def test_a_kill_while_a_task_starts_neither_loses_nor_doubles_it(world, tap, held):
    make_project(world.project)
    world.codex.configure(sandbox="workspace-write")
    await world.start_codex()
    night, tap.hold = Night(world), lambda frame: frame.get("method") == held
    await tap.become_local()
    tap.configure(watch=[night.rule()])
    await world.start_bot(process=True)
    await night.add(writes("a.txt"))
    await eventually(lambda: tap.held)

    await world.kill()
    tap.hold = lambda frame: False
    await world.start_bot()

    await world.telegram.expect("q1", "is verified")
    assert len({request["prompt_cache_key"] for request in world.model.requests}) == 1
    assert [thread["handle"] for thread in (await world.ask("status"))["threads"]] == ["t1"]
