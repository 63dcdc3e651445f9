"""What a node keeps while its gateway is away, and what a gateway keeps of a node."""

from threadwarden.adapters.fleet import subjects
from threadwarden.adapters.fleet.messages import MOST_UNCONFIRMED, MOST_VALUES, Update
from threadwarden.adapters.store.fleet import RESULTS_KEPT
from threadwarden.bot.fleet import mirrors
from threadwarden.bot.fleet.merging import MOST_HISTORY
from threadwarden.supervisor.model.watch import Binding

from harness.days import count
from harness.hooked import expect_status
from harness.waiting import eventually

DAY = 86400


async def paired(world, fleet, **settings):
    await fleet.start("laptop", **settings)
    node = await fleet.paired_bare_node("laptop")
    handle = node.thread("one")
    await expect_status(world, title="one")
    return node, handle


def ask_and_answer(node, handle, times):
    with node.engine.store.db.transaction():
        for _ in range(times):
            node.ask(handle, "long over")
            node.answer_at_keyboard(handle)


def all_applied(world, node):
    applied, reports = world.daemon.bot.gateway.pairing.get("laptop").applied, node.link.reports
    return reports.all_sent and applied.number == reports.logged.number


async def test_a_node_that_returns_pages_only_what_is_still_open(world, fleet):
    chat = world.telegram
    node, handle = await paired(world, fleet)
    node.ask(handle, "before")
    before = await chat.expect("before")
    await node.stop()
    node.open()
    node.answer_at_keyboard(handle)
    node.clock.skipped = 60
    ask_and_answer(node, handle, MOST_HISTORY // 3)
    node.fail(node.thread("two"))
    node.engine.forget(node.engine.watches[node.thread("forgotten")])
    node.ask(handle, "still open")
    assert node.engine.store.db.value("SELECT count(*) FROM backlog") == 3  # with the roll

    await world.advance(minutes=7)
    node.clock.skipped = world.clock.skipped
    node.start()

    await chat.expect("t1", "needs your approval", "still open")
    await chat.expect("t2", "failed")
    await chat.expect("some pages opened there and closed again")
    await before.expect_closed()
    assert "No longer watched" not in before.text
    assert count(world, "outbox", "kind = 'page'") == 3 and count(world, "watches") == 2
    lines = count(world, "journal", f"handle = 't1' AND at < {world.clock.now() - 300}")
    assert MOST_HISTORY // 2 <= lines < 2 * (MOST_HISTORY // 3)


async def test_a_page_that_opened_and_closed_in_a_short_break_is_still_shown(world, fleet):
    node, handle = await paired(world, fleet)
    await node.stop()
    node.open()
    ask_and_answer(node, handle, 1)
    node.start()

    await (await world.telegram.expect("long over")).expect_closed()


async def test_a_full_log_takes_no_more_and_a_request_is_the_first_to_follow(world, fleet):
    node, handle = await paired(world, fleet)
    store = node.engine.store
    with store.db.transaction():
        for _ in range(MOST_UNCONFIRMED + 5):
            node.work(handle)
        node.fail(node.thread("two"))
        node.ask(node.thread("three"), "urgent")
        assert store.uplink.length == MOST_UNCONFIRMED

    await world.telegram.expect("t2", "three", "urgent")  # handles are given as threads arrive
    await world.telegram.expect("t3", "two", "failed")
    await eventually(lambda: all_applied(world, node))
    assert world.daemon.bot.engine.watches["t1"].progress.writes == MOST_UNCONFIRMED + 5


async def test_the_long_log_of_an_earlier_release_loses_no_open_page(world, fleet):
    node, handle = await paired(world, fleet)
    await node.stop()
    node.open()
    store = node.engine.store
    node.link.reports.set_in_reach(True)  # that release logged each step, with or without a link
    node.clock.skipped = -2 * DAY  # too old for a report of all threads to page it
    with store.db.transaction():
        ask_and_answer(node, handle, 3)
        node.fail(handle)
        last = Update.model_validate_json(list(store.uplink.bodies())[-1])
        for _ in range(MOST_UNCONFIRMED):
            store.uplink.add(last.model_copy(update={"effects": ()}).dump())
    await node.stop()

    node.clock.skipped = 0
    node.open()
    assert node.engine.store.uplink.length == 0
    node.start()

    await world.telegram.expect("t1", "failed")
    await world.telegram.expect("some pages opened there and closed again")
    assert count(world, "outbox", "kind = 'page'") == 1


async def test_a_node_that_is_gone_holds_no_threads_until_it_returns(world, fleet):
    node, handle = await paired(world, fleet, silence="2s")
    node.ask(handle, "ls")
    page = await world.telegram.expect("needs your approval")
    await node.stop()

    await world.advance(minutes=31 * 24 * 60)
    await page.expect_closed("No longer watched")
    node.start()

    await page.expect_edit("needs your approval", buttons=["Approve", "Deny", "Abort"])
    await world.stop()
    assert all(each.has("laptop") for each in world.telegram.take_all())  # silent, and summaries


async def test_copies_that_are_no_longer_watched_make_room(world, fleet, monkeypatch):
    monkeypatch.setattr(mirrors, "MOST_THREADS", 3)
    node, _ = await paired(world, fleet)
    for _ in range(6):
        with node.step(node.thread("brief")) as step:
            step.watch.binding = Binding.RELEASED

    await eventually(lambda: all_applied(world, node))
    assert list(world.daemon.bot.engine.watches) == ["t1", "t6", "t7"]


async def test_a_node_drops_orders_past_its_limits_and_goes_on(world, fleet, monkeypatch, caplog):
    monkeypatch.setattr("threadwarden.bot.fleet.node.MOST_WAITING_BYTES", 100_000)
    node, _ = await paired(world, fleet)
    gateway = world.daemon.bot.gateway

    for body, logged in (
        (b"[" * (MOST_VALUES + 1), "more than 20,000 values"),
        (b"[" * 1000, "malformed"),
        (b" " * 100_001, "Too many of the gateway's messages"),
    ):
        signed = gateway.pairing.get("laptop").signer.sign("order", body)
        await gateway.connection.publish(subjects.down("laptop", "order"), signed)
        await eventually(lambda logged=logged: logged in caplog.text)
    assert (await world.ask("mute", "t1"))["ok"]

    orders, now = node.engine.store.orders, node.clock.now()
    with node.engine.store.db.transaction():
        for number in range(RESULTS_KEPT + 1):
            orders.take(str(number), now + number)
            orders.finish(str(number), b"{}")
    assert (orders.result("0"), orders.result("1"), orders.take("0", now)) == (None, b"{}", False)
