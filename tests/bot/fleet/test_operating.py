"""A node's reload, and a gateway's restore."""

import asyncio
import shutil

from threadwarden.bot.setup.backup import backup, restore

from harness.fleet import ALL


async def test_a_node_takes_back_its_consent_without_a_restart(world, fleet):
    await fleet.start("laptop")
    node = await fleet.node("laptop", *ALL)
    await (await node.thread()).prompt("@escalate touch no.txt ;; @hang")
    page = await world.telegram.expect("needs your approval")

    node.share("watch", "excerpts")
    assert (await node.ask("reload"))["ok"]

    await fleet.expect_node("laptop", approved=["watch", "excerpts"])
    refused = await world.ask("answer", "t1", "approve")
    assert refused["error"]["details"]["causes"] == {"capability": "not_offered"}
    assert (await node.ask("answer", "t1", "deny"))["ok"]
    await page.expect_closed("Denied")


async def test_a_restore_lets_no_revoked_node_back_in(world, fleet):
    await fleet.start("kept", "stolen")
    for name in ("kept", "stolen"):
        await (await fleet.paired_bare_node(name)).stop()
    arguments = world.root / "backup.db", str(world.config_file), False
    await asyncio.to_thread(backup, *arguments)
    assert (await world.ask("nodes", "revoke", "stolen"))["ok"]
    await world.stop()

    async def approved():
        return {n["nodeId"] for n in (await world.ask("nodes"))["nodes"] if n["approved"]}

    assert restore(*arguments) == 0
    assert await approved() == {"kept"}

    shutil.rmtree(world.state_dir)
    assert restore(*arguments) == 0
    assert await approved() == set()
