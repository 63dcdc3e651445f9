"""More than a person can read or a chat will take: digests, the budget, and the outbox's bound."""

from contextlib import suppress
from dataclasses import replace

import pytest

from threadwarden.adapters.messages import Card, Section
from threadwarden.adapters.store.outbox import Entry, Kind, Priority
from threadwarden.bot.daemon import active_chats
from threadwarden.bot.engine.engine import LinkState
from threadwarden.bot.paging import pacing, storms
from threadwarden.supervisor.model.enums import Capability, Failure, Source, TurnStatus
from threadwarden.supervisor.model.requests import Request, RequestKind
from threadwarden.supervisor.model.watch import Turn

from harness.waiting import eventually
from standins.fake_telegram import GROUP


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(pacing, "DIGEST_PAUSE", 0.05)


async def start(world, chat=None):
    """With no agent: the threads are moved by hand."""
    world.configure(chat or world.telegram)
    await world.start_bot(attached=False)
    return world.daemon.bot.engine


def threads(world, number, change):
    engine, made = world.daemon.bot.engine, []
    with engine.store.db.transaction():
        for _ in range(number):
            name = f"thread-{len(engine.watches)}"
            made.append(engine.create("local", Source.CODEX, name, str(world.project)))
            engine.link_states[made[-1].link] = LinkState(frozenset(Capability), attached=True)
            with engine.step(made[-1]) as step:
                change(step)
    return made


def fail(step):
    step.watch.turn = Turn("1", TurnStatus.FAILED, ended_at=step.now, failure=Failure.LOGIN)


def end(step):
    step.watch.turn = Turn("1", TurnStatus.COMPLETED, ended_at=step.now)


def ask(step):
    watch = step.watch
    watch.turn = Turn("1")
    watch.requests["r"] = Request("r", RequestKind.COMMAND, watch.thread_id, f"ls {watch.handle};")


def recover(world, watches):
    engine = world.daemon.bot.engine
    with engine.store.db.transaction():
        for watch in watches:
            with engine.step(watch):
                watch.turn = Turn("2")


def reply(subject):
    return Entry("telegram", subject, Kind.REPLY, Priority.REPLY, Card((Section(f"{subject};"),)))


async def test_one_cause_on_many_threads_is_one_digest_that_reaches_each_page(world, chat):
    await start(world, chat)
    failed = threads(world, 1, fail)
    first = await chat.expect("t1 ·", "login refused")

    failed += threads(world, 24, fail)
    threads(world, 1, ask)

    approval = await chat.expect("ls t26;")
    digest = await chat.expect("25 pages at once", "25 × failed: login refused", "and 22 more")
    assert chat.fake.messages == [first.record, approval.record, digest.record]
    assert digest.mentions if chat is not world.telegram else not digest.record["silent"]
    failed += threads(world, 5, fail)
    await digest.expect_edit("30 pages at once")
    for handles in (range(2, 12), range(12, 22)):
        await digest.press("Show the next few")
        shown = await chat.expect("10 pages at once", *(f"t{number} ·" for number in handles))
        assert f"Continue t{handles[0]}" in shown.buttons

    recover(world, failed[:10])
    await digest.expect_edit("20 still open", "Over by now:\n10 × failed")
    recover(world, failed[10:])
    await digest.expect_closed("30 pages at once, all over by now")
    assert sum(call["method"] == chat.edit_method for call in chat.fake.calls) < 10
    threads(world, 1, fail)
    await chat.expect("t32 ·", "login refused")  # which an edit would not make heard


async def test_a_digest_continues_the_failed_threads_that_it_counted_and_no_others(
    world, monkeypatch
):
    monkeypatch.setattr(storms, "MOST_NEWS", 1)
    await world.start(chat := world.telegram)
    first, second, ended = [await world.thread(f"job-{number}") for number in (1, 2, 3)]
    await first.run("@limit")
    await chat.expect("job-1 failed")
    await second.run("@limit")
    digest = await chat.expect("2 × failed: usage limit")
    await ended.run("@say Done.")
    page = await chat.expect("job-3 ended")

    await digest.press("Continue the 2 that failed")

    for handle in ("t1", "t2"):
        await world.expect_sent("continue", handle, delivery="delivered")
        await world.expect_write()
        await chat.expect(f"{handle} ·", "ended its turn")
    await digest.expect_closed("all over")
    assert "Continue" in page.buttons


async def test_a_backlog_behind_a_rate_limit_is_counted_and_nothing_unseen_is_approved(world):
    await start(world)
    await (chat := world.telegram).fake.fault("429")

    recover(world, threads(world, 30, end)[:10])
    threads(world, 56, ask)

    await chat.expect("5 pages at once", "ls t82;", "ls t86;")
    await chat.expect("51 × needs your approval")
    await chat.expect("30 pages at once, 20 still open", "20 × ended its turn")
    await chat.command("answer t31 approve")
    await chat.expect("Refused")
    await chat.command("show t31")
    assert "Approve" in (await chat.expect("ls t31;")).buttons
    assert world.daemon.bot.engine.watches["t31"].writes == []


async def test_a_digest_outlives_an_unknown_result_and_its_deletion(world):
    await start(world)
    await (chat := world.telegram).fake.fault("500")
    failed = threads(world, 21, fail)
    digest = await chat.expect("Repeat:", "21 × failed")

    await digest.delete()
    recover(world, failed[:1])

    await chat.expect("21 pages at once, 20 still open")


async def test_what_is_less_urgent_leaves_room_in_a_group(world, monkeypatch):
    (chat := world.telegram).chat_id = GROUP
    await start(world)
    for number in range(30):
        world.daemon.bot.pager.put(reply(f"reply:{number}"))
    await chat.expect("reply:11;")

    for number in range(1, 5):
        threads(world, 1, end)
        await chat.expect(f"t{number} ·", "ended its turn")
    threads(world, 1, end)
    threads(world, 1, ask)

    await chat.expect("ls t6;")
    assert len(chat.fake.messages) == 12 + 4 + 1

    monkeypatch.setattr(pacing, "MINUTE", 0)
    world.daemon.bot.pager.workers["telegram"].wake()
    await chat.expect("t5 ·", "ended its turn")
    await chat.expect("reply:29;")
    assert len(chat.take_all()) == 28


async def test_a_rate_limit_on_edits_holds_up_no_page(world):
    await start(world, chat := world.slack)
    await chat.fake.fault("429", chat.edit_method, seconds=600)
    ended = threads(world, 1, end)
    await chat.expect("t1 ·")
    recover(world, ended)
    await eventually(lambda: any(call.get("fault") for call in chat.fake.calls))

    threads(world, 1, ask)

    await chat.expect("ls t2;")
    await world.stop()  # the edit is still waiting


async def test_a_pile_of_receipts_is_cut_short(world):
    await start(world)
    await (chat := world.telegram).fake.fault("429")

    for number in range(100):
        world.daemon.bot.pager.put(reply(f"receipt:{number}"))

    await chat.expect("receipt:99;")
    await chat.expect("were left out")
    assert len(chat.take_all()) == storms.MOST_RECEIPTS - 1


async def test_the_queue_of_a_chat_that_is_down_is_bounded_and_keeps_open_pages(world, monkeypatch):
    monkeypatch.setattr(storms, "MOST_WAITING", 3)
    outbox, chat = (await start(world)).store.outbox, world.telegram
    await chat.fake.fault(chat.refusal, times=10_000)
    world.daemon.bot.pager.put(replace(reply("page:plan:0"), priority=Priority.REQUEST))
    world.daemon.bot.pager.put(replace(reply("page:plan"), kind=Kind.PAGE))
    recover(world, threads(world, 10, end)[1:])

    await eventually(lambda: outbox.unsent("telegram") == 2 + 1 + 3)
    chat.fake.mend()

    for words in ("page:plan:0;", "page:plan;", "were left out"):
        await chat.expect(words)
    text = "".join(record["text"] for record in chat.fake.messages)
    assert [number for number in range(1, 11) if f"t{number} ·" in text] == [1, 9, 10]
    chat.take_all()


async def test_a_lone_page_is_marked_with_its_step_but_is_no_repeat_unless_it_was_tried(
    world, monkeypatch
):
    monkeypatch.setattr(active_chats, "DRAIN_WAIT", 0)
    store, chat = (await start(world)).store, world.telegram
    await world.settle()
    with suppress(OSError), store.db.transaction():
        threads(world, 1, ask)
        raise OSError("the commit fails")
    threads(world, 1, end)
    await chat.expect("t1 ·", "ended its turn")
    await world.settle()

    threads(world, 1, end)
    assert [row.state for row in store.outbox.work("telegram")] == ["sending"]
    threads(world, 2, ask)
    await chat.expect("3 pages at once")
    await world.settle()

    worker = world.daemon.bot.pager.workers["telegram"]
    threads(world, 1, ask)
    await worker.posting.acquire()  # so that the stop comes before the call
    await world.stop()
    await world.start_bot(attached=False)
    await chat.expect("ls t5;")
    assert not any("Repeat" in record["text"] for record in chat.fake.messages)
