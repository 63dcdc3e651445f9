"""`sessions` from a phone."""

import re

from harness.waiting import eventually


def rows(message):
    return [int(number) for number in re.findall(r"row-(\d+)-end", message.text)]


async def test_pages_fit_one_message_skip_nothing_and_hold_up_no_command(world, chat, bad):
    world.configure(chat, endpoints=[bad("hostile") | {"id": "local"}, bad("slow")])
    await world.start_bot(attached=False)
    await chat.command("sessions --host gateway:slow")
    await eventually(lambda: bad.started, lambda: "the slow host")

    await chat.command("sessions —search “<!channel> <b>” –limit=100 —host gateway:local")
    first = await chat.expect("row-0-end", r"\x1b[2J<!channel> <b>&")
    await first.press("More: local")
    second = await chat.expect(f"row-{len(rows(first))}-end")
    await chat.command(re.search(r"More: .*(sessions --host.*)", second.text)[1])
    third = await chat.expect(f"row-{rows(second)[-1] + 1}-end")
    seen = rows(first) + rows(second) + rows(third)
    assert seen == list(range(len(seen)))

    await chat.command("sessions --search two words --archived --host gateway:local")
    await chat.expect("No archived sessions with that in their title", '--search "two words"')
    await chat.command("sessions —limit 0")
    await chat.expect("from 1 to 100")
    await world.stop()
    await bad.expect_gone()
