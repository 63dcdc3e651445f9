"""A node decides when its thread is forgotten, and the gateway follows."""

from threadwarden.adapters.agents.table import LOCAL
from threadwarden.supervisor.model.enums import Sight, Source, TurnStatus

from harness.days import WEEK, count, listed, pass_days
from harness.hooked import expect_status
from harness.waiting import eventually


async def test_a_copy_stays_until_its_node_forgets_and_comes_back_under_its_handle(world, fleet):
    await fleet.start("laptop", history=WEEK, silence="300d")
    node = await fleet.paired_bare_node("laptop")
    with node.step(node.thread("one")) as step:
        watch = step.watch
        watch.turn.status, watch.turn.ended_at = TurnStatus.COMPLETED, step.now
        watch.sight = Sight.UNLOADED
    page = await world.telegram.expect("t1 ·", "ended its turn")
    await pass_days(world, 9)
    assert await listed(world) == ["t1"] and count(world, "outbox", "kind = 'page'") == 1

    node.engine.forget(watch)
    await eventually(lambda: not world.daemon.bot.engine.watches["t1"].watched)
    await pass_days(world, 1)
    assert count(world, "watches") == count(world, "outbox", "kind = 'page'") == 0
    assert page.record["edits"] == 0

    with node.engine.store.db.transaction():
        back = node.engine.create(LOCAL, Source.CODEX, watch.thread_id, "/code/shop")
        with node.engine.step(back):
            back.title = "again"
    await expect_status(world, "t1", title="again", open=[])
