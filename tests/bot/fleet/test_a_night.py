"""A gateway and two nodes, each a process of its own, and each killed in turn."""

from harness.fleet import ALL
from harness.hooked import CONTRACT, expect_status
from harness.programs import Gate
from harness.shop import DONE, FIX, dabble, make_shop
from harness.waiting import eventually


async def test_pair_list_page_steer_and_verify_with_nothing_lost_or_doubled(world, fleet):
    chat = world.telegram
    await fleet.start("laptop", "server", process=True)
    laptop = await fleet.node("laptop", *ALL, process=True)
    server = await fleet.node("server", *ALL, process=True, rule=CONTRACT)
    make_shop(server.project)

    login, gate = await laptop.thread("fix-login"), Gate(world.root / "gate")
    await login.prompt(f"@escalate touch pushed ;; {gate.step} ;; @say Here is the list.")
    page = await chat.expect("t1 · laptop:shop · fix-login needs your approval", "touch pushed")
    await page.press("Approve")
    await world.expect_sent("answer", delivery="delivered")
    await page.expect_closed("Approved by")
    await eventually((laptop.project / "pushed").exists)
    steer = ("steer", "t1", "user_request", "steer-0001")
    assert (await world.cli(*steer)).json["handle"] == "t1"
    assert (await world.ask(*steer))["error"]["code"] == "IDEMPOTENCY_CONFLICT"
    gate.open()
    await laptop.expect_write("steer: user_request")
    await chat.expect("t1 · laptop:shop", "ended its turn")

    cart = await server.thread("fix-cart")
    server.model.react("[Threadwarden retry", f"{FIX} ;; {DONE}")
    await eventually(lambda: _has_baseline(cart))
    await cart.prompt(f"{dabble(1)} ;; {DONE}")
    await server.expect_write("retry", "the cart does not add up")
    await chat.expect("t2 · server:shop · fix-cart is verified", "2 passed")
    await expect_status(world, "t2", hostId="node:server", state="terminal", verdict="verified")

    hosts = {host["hostId"]: host for host in (await world.ask("sessions"))["hosts"]}
    assert [s["name"] for s in hosts["node:laptop"]["sessions"]] == ["fix-login"]
    assert [s["name"] for s in hosts["node:server"]["sessions"]] == ["fix-cart"]

    await fleet.kill_broker()
    await login.run("@say Here is the second list.")
    await expect_status(world, state="ambiguous")
    refused = await world.ask("continue", "t1", "user_request", "go-on-0001")
    assert refused["error"]["details"]["causes"] == {"capability": "detached"}
    await fleet.start_broker()
    await chat.expect("t1", "the second list")

    await laptop.kill()
    await login.run("@say Here is the third list.")
    await laptop.start_node(process=True)
    await chat.expect("t1", "the third list")

    await world.all_recorded()
    await world.kill()
    await login.prompt("@escalate touch again")
    await login.expect_state("attention")
    await eventually(lambda: _stored(fleet, b'"kind":"post"', b"touch again"))
    await laptop.kill()  # so only the broker can bring it
    await fleet.start_gateway(process=True)
    page = await chat.expect("t1", "needs your approval", "touch again")
    await laptop.start_node(process=True)
    await fleet.expect_link(laptop)
    await page.press("Approve")
    await world.expect_sent("answer")
    await chat.expect("t1", "ended its turn")

    why = [entry["event"] for entry in (await world.ask("why", "t1"))["entries"]]
    assert why.count("paged") == 6
    log = (await world.ask("log", "t1"))["entries"]
    sent = [entry["action"] for entry in log if entry["event"] == "intervention"]
    assert sent == ["answer", "steer", "answer"]

    await world.stop()
    await server.stop()
    hosts = {host["hostId"]: host for host in (await world.ask("sessions"))["hosts"]}
    assert len(hosts["node:laptop"]["sessions"]) == 1
    assert hosts["node:server"]["error"]["code"] == "NODE_OFFLINE"


def _stored(fleet, *parts):
    """Whether one message in the broker's files holds them all."""
    files = (fleet.folder / "streams").rglob("*.blk")
    messages = (message for file in files for message in file.read_bytes().split(b"Nats-Msg-Id"))
    return any(all(part in message for part in parts) for message in messages)


async def _has_baseline(thread):
    return (await thread.status())["worktree"]
