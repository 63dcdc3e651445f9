"""Backups, twins, wrong clocks and floods, with nodes that have no agent."""

import shutil
import signal
import time
from contextlib import closing
from datetime import datetime

from threadwarden.adapters.store.backups import disarm
from threadwarden.adapters.store.state import Store
from threadwarden.supervisor.model.commands import Hold, Skill
from threadwarden.supervisor.model.enums import Action
from threadwarden.supervisor.model.watch import Binding

from harness.hooked import expect_status
from harness.waiting import eventually


async def test_no_page_is_lost_when_either_side_is_put_back_from_a_backup(world, fleet):
    chat = world.telegram
    await fleet.start("laptop")
    node = await fleet.paired_bare_node("laptop")
    handle = node.thread("one")
    await expect_status(world, title="one")
    await node.stop()
    await world.stop()
    backups = {
        side: shutil.copytree(side.state_dir, world.root / name)
        for side, name in ((node, "node-backup"), (world, "gateway-backup"))
    }

    def restore(side):
        shutil.rmtree(side.state_dir)
        shutil.copytree(backups[side], side.state_dir)
        with closing((store := Store(side.state_dir / "state.db")).db):
            disarm(store, time.time() - 3600)  # by a clock that has since been put right

    await fleet.start_gateway()
    node.start()
    for _ in range(3):
        node.work(handle)
    node.thread("two")
    await expect_status(world, "t2", title="two")

    await node.stop()
    restore(node)
    node.open()
    node.ask(handle, "first")  # under a number that the gateway has passed
    for _ in range(9):
        node.work(handle)
    node.start()
    await chat.expect("Repeat:", "t1", "needs your approval", "first")

    node.answer_at_keyboard(handle)
    await world.settle()
    await world.stop()
    restore(world)
    node.ask(handle, "second")
    await fleet.start_gateway()
    await chat.expect("Repeat:", "t1", "needs your approval", "second")
    await world.settle()
    assert all(again.has("first") for again in chat.take_all())  # it has forgotten that one


async def test_a_page_made_while_the_node_did_not_report_still_arrives(world, fleet):
    await fleet.start("laptop")
    node = await fleet.paired_bare_node("laptop")
    handle = node.thread("one")
    await expect_status(world, title="one")
    node.engine.listeners = []  # as under `run`, with [node] taken out for a while
    node.ask(handle, "ls")

    await node.stop()
    node.start()

    await world.telegram.expect("t1", "needs your approval")


async def test_a_second_machine_with_the_same_id_waits_until_the_first_has_left(world, fleet):
    chat = world.telegram
    await fleet.start("laptop")
    first = await fleet.paired_bare_node("laptop")
    first.ask(first.thread("one"), "ls")
    page = await chat.expect("t1", "needs your approval")

    (twin := fleet.bare_node("laptop", "twin")).start()
    twin.ask(twin.thread("two"), "pwd")
    await chat.expect("Two machines use the node id laptop")
    await eventually(lambda: twin.trouble == "node_id_taken")
    assert (await world.ask("mute", "t1"))["ok"]
    assert page.buttons and first.trouble is None

    await twin.stop()
    await first.stop()
    await fleet.expect_node("laptop", connected=False)
    twin.start()
    await chat.expect("t2", "needs your approval", "pwd")
    await page.expect_closed("No longer watched")

    await world.ask("nodes", "revoke", "laptop")
    await eventually(lambda: twin.trouble == "node_revoked")


async def test_a_wrong_clock_is_named_and_moves_neither_times_nor_a_mute(world, fleet):
    await fleet.start("laptop")
    node = await fleet.paired_bare_node("laptop")
    await node.stop()
    node.clock.skipped = 2 * 86400
    node.start()

    async def named():
        return "laptop (2d ahead)" in str((await world.ask("status"))["fleetProblems"])

    await eventually(named)
    handle = node.thread("one")
    seen = datetime.fromisoformat((await expect_status(world, title="one"))["lastActivityAt"])
    assert abs(seen.timestamp() - world.clock.now()) < 3600
    await world.ask("mute", "1h")
    await eventually(lambda: node.engine.presence.muted_until)
    node.ask(handle, "ls")
    assert [page.quiet for page in node.engine.watches[handle].pages.values()] == ["muted"]


async def test_a_flood_of_pages_does_not_stand_before_another_nodes(world, fleet):
    chat = world.telegram
    await fleet.start("loud", "quiet")
    loud, quiet = await fleet.paired_bare_node("loud"), await fleet.paired_bare_node("quiet")
    async with world.daemon.bot.pager.workers["telegram"].posting:  # a slow chat
        with loud.engine.store.db.transaction():
            for number in range(50):
                loud.ask(loud.thread("loud"), f"flood-{number}-end")
        await fleet.expect_node("loud", threads=50)
        await expect_status(world, "t50", state="attention")
        quiet.ask(quiet.thread("quiet"), "urgent")
        await expect_status(world, "t51", state="attention")

    await chat.expect("flood-49-end")
    await world.settle()
    chat.take_all()
    text = "".join(record["text"] for record in chat.fake.messages)
    assert all(text.count(f"flood-{number}-end") == 1 for number in range(50))
    assert text.index("urgent") < text.index("flood-45-end")


async def test_a_frozen_broker_is_not_blamed_on_the_nodes(world, fleet):
    await fleet.start("laptop", silence="2s")
    await fleet.paired_bare_node("laptop")
    fleet.broker.send_signal(signal.SIGSTOP)

    await world.telegram.expect("The link to all nodes is down")


async def test_what_is_unwatched_or_held_stays_on_a_node_that_only_shows_states(world, fleet):
    await fleet.start("laptop")
    node = fleet.bare_node("laptop")
    text = node.config_file.read_text()
    for name in ("excerpts", "writes"):
        text = text.replace(f"{name} = true", f"{name} = false")
    node.config_file.write_text(text)
    await fleet.approve(node, "laptop")
    released, held = node.thread("one"), node.thread("two")

    with node.step(released) as step:
        step.watch.binding = Binding.RELEASED
    with node.step(released) as step:
        step.watch.title = "plover"
    with node.step(held) as step:
        skill = Skill("tests", "", "")
        step.watch.holds.append(Hold("h", Action.STEER, step.watch.turn_id, "xyzzy", "ada", skill))

    await world.telegram.expect("t2")
    stored = str(world.daemon.bot.engine.watches)
    assert "plover" not in stored and "xyzzy" not in stored
