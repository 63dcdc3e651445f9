"""How the bot's link to a chat is doing."""

from harness.waiting import eventually

REPEAT = "Repeat: you may have had this already"


def posts(chat):
    """Not the probes, which have no text."""
    calls = [call for call in chat.fake.calls if call["method"] == chat.fake.post_method]
    return [call for call in calls if call.get("params", {}).get("text") != ""]


async def expect_link(world, chat, phrase, **fields):
    """Status names this problem for the chat, or none if `phrase` is None."""
    link = None

    async def reached():
        nonlocal link
        channels = (await world.ask("status"))["channels"]
        link = next(channel for channel in channels if channel["name"] == chat.name)
        named = phrase in (link["problem"] or "") if phrase else link["problem"] is None
        return named and link | fields == link

    await eventually(reached, lambda: f"{phrase} and {fields} in {link}")
