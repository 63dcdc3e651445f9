"""Nothing is shared until the node's config enables it and the gateway approves it."""

import sqlite3
from contextlib import closing

from harness.fleet import ALL
from harness.hooked import expect_status
from harness.shop import CHEAT, DONE, PYTEST, make_shop
from harness.waiting import eventually


def all_that_is_stored(world):
    with closing(sqlite3.connect(world.state_dir / "state.db")) as db:
        return "\n".join(db.iterdump())


async def test_each_consent_needs_its_own_approval(world, fleet):
    chat = world.telegram
    await fleet.start("laptop")
    node = await fleet.node("laptop", "watch", pair=False)
    thread = await node.thread()
    await thread.prompt("@escalate touch private-name")
    await thread.expect_state("attention")
    await fleet.expect_node("laptop", pending=["watch"], approved=[], threads=0)
    first_request = (await world.ask("nodes", "pending"))["nodes"][0]["requestId"]

    await fleet.pair(node)
    page = await chat.expect("needs your approval", "excerpts are off on its node")
    assert page.buttons == []
    refused = await world.ask("answer", "t1", "deny")
    assert "writes = true" in refused["error"]["message"]
    assert "writes = true" in (await world.ask("renew", "t1"))["error"]["message"]
    assert (await world.ask("sessions", "--host", "node:laptop"))["ok"] is False

    await node.stop()
    node.share(*ALL)
    await node.start_node()
    await fleet.expect_node("laptop", pending=["catalog", "excerpts", "writes"], approved=["watch"])
    stale = await world.ask("nodes", "approve", first_request)
    assert "not what laptop asks for now" in stale["error"]["message"]
    await chat.command("nodes approve laptop")
    await chat.expect("only on the gateway's command line")
    stored = all_that_is_stored(world)
    assert "private-name" not in stored and str(node.project) not in stored

    await fleet.pair(node)
    await page.expect_edit("touch private-name", buttons=["Approve", "Deny", "Abort"])

    assert (await world.ask("nodes", "revoke", "laptop"))["ok"]
    await page.expect_closed("No longer watched")
    assert (await world.ask("status"))["threads"] == []
    await thread.answer_at_keyboard(decision="accept")
    await thread.ended()


async def test_without_excerpts_no_word_of_the_thread_reaches_the_gateway(world, fleet):
    await fleet.start("laptop")
    contract = {"verify": [PYTEST], "hidden": ["true hidden-check"], "sandbox": False}
    node = await fleet.node("laptop", "watch", "writes", rule={"contract": contract})
    make_shop(node.project)
    thread = await node.thread()
    await eventually(lambda: node.daemon.bot.engine.watches["t1"].work.baseline)
    node.model.react("[Threadwarden retry", f"{CHEAT} ;; @ask Is plover right? ;; @wait")
    node.model.react("plover", f"{DONE} Xyzzy.")

    await thread.prompt(f"{DONE} Quux.")
    await node.expect_write("retry")
    await (await world.telegram.expect("needs your input")).reply("Yes")
    await world.telegram.expect("answer t1")
    page = await world.telegram.expect("needs review")
    await page.press("Accept")
    await world.telegram.expect("is verified", "1 test file edited")

    stored = all_that_is_stored(world)
    private = ("Quux", "Xyzzy", "plover", "does not add up", "test_cart", "hidden-check")
    assert [word for word in private if word in stored] == []


async def test_a_secret_is_redacted_before_it_leaves_and_cannot_be_approved(world, fleet):
    await fleet.start("laptop")
    node = await fleet.node("laptop", *ALL, allow={"answer": 1})
    thread = await node.thread()

    await thread.prompt("@escalate deploy --token hunter2hunter2 ;; @escalate ls")

    page = await world.telegram.expect("[redacted]", "can only be denied")
    assert "hunter2" not in all_that_is_stored(world)
    await page.press("Deny")
    await world.expect_sent("answer")
    await (await world.telegram.expect("needs your approval", "ls")).press("Approve")
    await (await world.telegram.expect("grant for answer is spent")).press("Renew and send")
    await world.telegram.expect("answer t1")
    await world.telegram.expect("ended its turn")
    refused = await world.ask("continue", "t1", "user_request", "go-on-0001")
    assert "rule on laptop" in refused["error"]["message"]  # whatever the gateway's rules allow


async def test_the_gateways_mute_quiet_hours_and_summary_hold_for_nodes(world, fleet):
    chat = world.telegram
    await fleet.start("laptop", paging={"quiet_hours": "00:00-23:59"}, summary={"at": "12:00"})
    node = await fleet.node("laptop", *ALL)
    thread = await node.thread()
    presence = lambda: node.daemon.bot.engine.presence  # noqa: E731

    await world.ask("mute")
    await eventually(lambda: presence().muted_until)
    await thread.prompt("@escalate ls ;; @say Here is the list.")
    await expect_status(world, state="attention")
    await world.expect_silence()
    await world.ask("unmute")
    await (await chat.expect("needs your approval")).press("Approve")
    await world.expect_sent("answer")

    async def quiet():
        return [page["quiet"] for page in (await expect_status(world))["open"]]

    await eventually(lambda: _equals(quiet(), ["quiet_hours"]))
    await world.advance(hours=24)
    await chat.expect("ummary", "Finished, unverified (1)", "t1 · laptop:shop", "1 answer")
    await eventually(lambda: _equals(quiet(), ["in_summary"]))


async def _equals(awaitable, expected):
    return await awaitable == expected
