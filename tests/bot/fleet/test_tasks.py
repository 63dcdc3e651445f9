"""A node's project takes tasks from the gateway, and runs them on its own machine."""

from threadwarden.adapters.agents.table import LOCAL
from threadwarden.supervisor.model.task import Task

from harness.fleet import ALL
from harness.queue import Night, make_project, writes
from harness.waiting import eventually


async def test_a_task_runs_and_is_promoted_on_its_node_with_its_consent(world, fleet):
    await fleet.start("laptop")
    node = await fleet.node("laptop", *ALL)
    chat, there, here = world.telegram, Night(node), Night(world)
    make_project(node.project)
    node.share(*ALL, watch=[there.rule()])
    await node.ask("reload")

    async def offered():
        return "laptop:shop" in str(await world.ask("queue", "add", "mall", "x"))

    await eventually(offered)
    await here.add(writes("a.txt"))
    await here.add(writes("b.txt"), "--after", "q1")
    first = await chat.expect("laptop:shop · q1", "is verified")
    await chat.expect("q2", "is verified")
    await first.press("Diff")
    assert "+hello" in (await chat.expect("changed 1 file")).record["file"]
    await first.press("More")
    await chat.expect("Task:", "a.txt")
    await first.press("Promote")

    await first.expect_closed("Promoted by", "on main as")
    await here.expect("q1", state="promoted", hostId="node:laptop", worktree=None)
    assert len(there.log()) == 2
    node.share("watch", watch=[there.rule()])
    await node.ask("reload")
    await fleet.expect_node("laptop", approved=["watch"])
    for words in (["promote", "q2"], ["queue", "add", "shop", "x"], ["diff", "q2"], ["tail", "q2"]):
        assert not (await world.ask(*words))["ok"]
    assert list(await there.tasks()) == ["q1", "q2"] and len(there.log()) == 2


async def test_a_thread_still_pages_when_its_node_has_forgotten_that_it_was_a_task(world, fleet):
    await fleet.start("laptop")
    node = await fleet.paired_bare_node("laptop")
    engine = node.engine
    with engine.store.db.transaction():
        watch = engine.create_task(LOCAL, "/shop", Task("", "task-1", "shop", "main", "x", False))
        with engine.step(watch):
            engine.set_thread(watch, "one")
    await eventually(lambda: world.daemon.bot.engine.find("node:laptop", "one"))

    with engine.step(watch):  # as a restore from before the task leaves it
        watch.task = None
    node.ask(watch.handle, "make")

    await world.telegram.expect("needs your approval", "make")
