"""A node's thread on the gateway's board."""

from harness.board import ANY_PORT, board_of
from harness.fleet import ALL
from harness.waiting import eventually


async def test_it_is_approved_there_and_shown_as_lost_when_the_link_breaks(world, fleet):
    await fleet.start("laptop", web=ANY_PORT)
    node = await fleet.node("laptop", *ALL)
    await (await node.thread()).prompt("@escalate touch pushed.txt ;; @hang")
    await world.telegram.expect("touch pushed.txt")

    async with board_of(world) as board:

        async def listed_under(name):
            return [s["name"] for s in (await board.view())["board"]["sections"]] == [name]

        await board.sign_in()
        _, presses = await board.only_card()
        assert (await board.press(presses["Approve"]))["ok"]
        await eventually((node.project / "pushed.txt").exists)
        await eventually(lambda: listed_under("running"))
        page = await board.view(view="t1")
        assert page["thread"]["grant"]["remaining"]["answer"] == 19
        assert "waiting on a person" in page["t1"]["spent"]
        assert any("via web" in entry["text"] for entry in page["log"]["entries"])

        await fleet.kill_broker()
        await fleet.expect_node("laptop", connected=False)
        assert await listed_under("out_of_sight")
        assert (await board.view())["t1"]["state"] == "ambiguous"
