"""Many pages at once: what goes first, what is folded, and what replies to what."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from threadwarden.adapters.messages import Button, Card, Section
from threadwarden.adapters.store.outbox import Entry, Priority

from harness.waiting import eventually

pytestmark = pytest.mark.filterwarnings("ignore:.*`retry_after` will be of type")


@asynccontextmanager
async def held_back(world, messages):
    """The chats refuse every post until this many are waiting, so that they make one burst."""

    async def all_queued():
        return all(link["queued"] == messages for link in (await world.ask("status"))["channels"])

    for chat in world.chats:
        await chat.fake.fault(chat.refusal, times=10_000)
    yield
    await eventually(all_queued)
    await world.stop()  # which ends the growing pause between tries
    for chat in world.chats:
        chat.fake.mend()
    await world.start_bot()


async def threads_of(world, number):
    return [await world.thread(f"job-{n}") for n in range(1, number + 1)]


async def test_an_approval_goes_before_older_news_and_replies(world):
    await world.start(chat := world.telegram)
    ended, asking = await threads_of(world, 2)

    async with held_back(world, 3):
        await chat.command("status")
        await ended.run("@say Done.")
        await asking.prompt("@escalate true")

    expected = [await chat.expect(words) for words in ("approval", "ended its", "threads watched")]
    assert [message.record for message in expected] == chat.fake.messages


async def test_a_burst_is_one_message_whose_buttons_work_and_which_follows_its_causes(world, chat):
    await world.start(chat)
    ended, *asking = await threads_of(world, 4)
    async with held_back(world, 4):
        await ended.run("@say Done.")
        for thread in asking:
            await thread.prompt(f"@escalate touch {thread.handle}.txt ;; @hang")

    burst = await chat.expect("4 pages at once", "touch t2.txt", "touch t3.txt", "touch t4.txt")
    assert burst.text.index("job-4 needs your approval") < burst.text.index("job-1 ended")
    await burst.press("Approve t3")
    await world.expect_sent("answer", "t3", delivery="delivered")
    await burst.expect_edit("Approved by")
    assert {b for b in burst.buttons if b.startswith("Approve")} == {"Approve t2", "Approve t4"}
    await eventually((world.project / "t3.txt").exists)

    await burst.reply("/answer approve")
    await chat.expect("Refused", "answer THREAD")
    await burst.reply("/answer t2 deny")
    await chat.expect("answer t2", "delivered")
    await asking[2].answer_at_keyboard(decision="decline")
    await ended.work()

    await burst.expect_closed("Approved", "Denied", "at the keyboard", "A new turn has begun")
    assert [path.name for path in world.project.iterdir()] == ["t3.txt"]


def approval(channel, number, text):
    """What the pager puts in the outbox, without the cost of a thread of its own."""
    handle = f"t{number}"
    title = Section(f"{handle} · shop · job needs your approval", "title")
    buttons = tuple(Button(name, f"{name}-{number}") for name in ("Approve", "Deny", "Abort"))
    card = Card(
        (title, Section(text, "quote"), Section("It may run outside the sandbox.")), (buttons,)
    )
    return Entry(channel, f"page:{number}", "page", Priority.REQUEST, card, handle, str(number))


async def test_fifty_pages_under_flood_limits_each_arrive_once_in_full_with_their_buttons(
    world, lark
):
    world.configure(world.telegram, world.slack, lark)
    await world.start_bot(attached=False)
    commands = [f"touch {number}.txt {'&& true ' * (number % 12)};" for number in range(50)]

    for number, command in enumerate(commands):
        for chat in world.chats:
            chat.fake.flood = True
            world.daemon.bot.pager.put(approval(chat.name, number, command))
        await asyncio.sleep(0.01)

    await world.settle()
    for chat in world.chats:
        messages = chat.take_all()
        for number, command in enumerate(commands):
            (message,) = [message for message in messages if message.has(command)]
            assert len(message.buttons) == 3 or f"Approve t{number}" in message.buttons
        assert len(messages) < 25


async def test_quick_changes_to_one_message_are_merged(world):
    """python-telegram-bot/python-telegram-bot#939"""
    world.configure(world.telegram)
    await world.start_bot(attached=False)
    world.daemon.bot.pager.put(approval("telegram", 1, "at first"))
    page = await world.telegram.expect("at first")

    for change in range(1, 51):
        world.daemon.bot.pager.put(approval("telegram", 1, f"change {change}"))
        await asyncio.sleep(0.02)

    await page.expect_edit("change 50")
    assert page.record["edits"] < 20


async def test_reminders_that_fall_due_together_are_one_message(world):
    await world.start(chat := world.slack)
    threads = await threads_of(world, 3)
    async with held_back(world, 3):
        for thread in threads:
            await thread.prompt("@escalate true")
    burst = await chat.expect("3 pages at once")
    for thread in threads:
        await thread.expect_status(sight="live")

    await world.advance(minutes=16)

    await chat.expect("Reminder: 3 pages", "t1", "t2", "t3")
    await world.advance(minutes=15)
    second = await chat.expect("Reminder: 3 pages", "31m")
    await (await world.thread("late")).prompt("@escalate true")
    await chat.expect("t4", "needs your approval")
    await world.advance(minutes=15)
    await second.expect_edit(
        "Reminder: 4 pages", "t4", buttons=["Show"]
    )  # nobody has answered, so it rings no more
    await burst.press("Deny t1")
    await chat.expect("t1", "ended its turn")
    await world.advance(minutes=15)
    third = await chat.expect("Reminder: 3 pages", "t2", "t4")
    assert "t1" not in third.text
    await world.ask("dismiss", "all")
    await third.expect_edit("All that this reminder listed is settled")


async def test_a_question_goes_before_a_pile_of_edits_and_they_are_merged(world):
    """python-telegram-bot/python-telegram-bot#939"""
    await world.start(telegram := world.telegram)
    asking, *threads = await threads_of(world, 4)
    async with held_back(world, 3):
        for thread in threads:
            await thread.prompt("@escalate true ;; @hang")
    burst = await telegram.expect("3 pages at once")
    await telegram.fake.fault("429", "editMessageText", times=10_000)
    for thread in threads:
        await thread.answer_at_keyboard(decision="decline")
        await thread.expect_state("progressing")

    await asking.prompt("@ask Which database? ;; @wait")

    await telegram.expect("Which database?")
    assert burst.record["edits"] == 0
    telegram.fake.mend()
    await burst.expect_closed()
    assert burst.record["edits"] == 1


async def test_each_thread_has_its_own_chain_even_across_a_restart(world, chat):
    await world.start(chat)
    threads, firsts = await threads_of(world, 2), []
    for thread in threads:
        await thread.run("@say Done.")
        firsts.append(await chat.expect(f"{thread.handle} ·", "ended its turn"))
    await world.stop()
    await world.start_bot()

    for thread, first, other in zip(threads, firsts, reversed(firsts), strict=True):
        await thread.prompt("@escalate true")
        page = await chat.expect(f"{thread.handle} ·", "needs your approval")
        assert (chat.follows(page, first), chat.follows(page, other)) == (True, False)
        assert chat is not world.slack or page.record["broadcast"]  # or nobody is notified


async def test_one_usage_limit_across_threads_is_one_message(world, chat):
    await world.start(chat)
    first, *others = await threads_of(world, 3)
    await first.run("@limit")
    page = await chat.expect("job-1 failed: usage limit reached")

    for thread in others:
        await thread.run("@limit")

    await page.expect_edit("3 pages at once", "job-1 failed", "job-2 failed", "job-3 failed")
    assert page.text.count("hit your usage limit") == 1
    await page.press("Continue t2")
    await world.expect_sent("continue", "t2", delivery="delivered")
    await world.expect_write()
    await chat.expect("job-2 ended its turn")
    await page.expect_edit("Continued by")
    assert {b for b in page.buttons if b.startswith("Continue")} == {"Continue t1", "Continue t3"}


async def test_a_page_does_not_vanish_into_a_message_that_was_deleted(world):
    await world.start(chat := world.slack)
    first, second = await threads_of(world, 2)
    await first.run("@limit")
    page = await chat.expect("job-1 failed")
    await page.delete()

    await second.run("@limit")

    await chat.expect("job-2 failed: usage limit reached")
