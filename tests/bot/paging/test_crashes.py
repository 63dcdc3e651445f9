"""`kill -9` of the real program loses no page or command, and repeats no write."""

from harness.links import REPEAT
from harness.waiting import eventually


async def test_a_queued_page_survives(world):
    await world.start(world.telegram, world.slack, process=True)
    thread = await world.thread()
    for chat in world.chats:
        await chat.fake.fault("429", seconds=3600)
    await thread.prompt("@escalate true")

    async def refused_by_both():
        channels = (await world.ask("status"))["channels"]
        return all("slow down" in (channel["problem"] or "") for channel in channels)

    await eventually(refused_by_both)
    await world.kill()
    await world.start_bot()

    for chat in world.chats:
        assert not (await chat.expect("needs your approval")).has(REPEAT)


async def test_a_page_in_mid_send_is_repeated_once_in_telegram_and_found_elsewhere(world, lark):
    await world.start(world.telegram, world.slack, lark, process=True)
    thread = await world.thread()
    for chat in world.chats:
        await chat.fake.fault("hang", seconds=3600)
    await thread.prompt("@escalate true ;; @hang")
    _, *found = [await chat.expect("needs your approval") for chat in world.chats]

    await world.kill()
    await world.start_bot()

    repeat = await world.telegram.expect(REPEAT, "needs your approval")
    await repeat.press("Approve")
    await world.expect_sent("answer", delivery="delivered")
    for page in found:
        await page.expect_closed("Approved")


async def test_a_stored_command_is_carried_out_once_after_the_restart(world, chat):
    await world.start(chat, process=True)
    thread = await world.thread()
    await thread.work()
    # A reply to an unknown message waits for the post under way, and later commands behind it.
    await chat.fake.fault("hang", seconds=3600)
    await chat.command("status")
    await (await chat.expect("1 thread watched")).reply("help")
    await eventually(lambda: chat.fake.all_confirmed)
    await chat.command("steer t1 stale_progress")
    await eventually(lambda: chat.fake.all_confirmed)
    assert (await thread.status())["grant"]["remaining"]["steer"] == 5

    await world.kill()
    await world.start_bot()

    if chat is world.telegram:
        await chat.expect(REPEAT, "1 thread watched")
    await chat.expect("help all")
    await chat.expect("steer t1", "delivered")
    await world.expect_write("stale_progress")
    await chat.expect("ended its turn")
    assert (await thread.status())["grant"]["remaining"]["steer"] == 4


async def test_a_command_that_was_carried_out_but_not_confirmed_is_not_repeated(world):
    await world.start(telegram := world.telegram, process=True)
    thread = await world.thread()
    await thread.work()
    await eventually(lambda: telegram.fake.polled)
    await telegram.fake.fault("500", "getUpdates", times=1000)
    await telegram.command("steer t1 stale_progress")
    await telegram.expect("steer t1", "delivered")
    await world.expect_write("stale_progress")
    await telegram.expect("ended its turn")

    await world.all_recorded()
    await world.kill()
    assert not telegram.fake.all_confirmed
    telegram.fake.mend()
    await world.start_bot()

    await eventually(lambda: telegram.fake.all_confirmed)
    assert (await thread.status())["grant"]["remaining"]["steer"] == 4
