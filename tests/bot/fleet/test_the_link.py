"""Silence, lost messages, and nodes that say what they should not."""

import asyncio
import shutil
import time
from dataclasses import replace

import pytest

from threadwarden.adapters.fleet import subjects
from threadwarden.adapters.fleet.connection import BrokerDown
from threadwarden.adapters.fleet.keys import Signer
from threadwarden.adapters.fleet.messages import (
    Hello,
    LoggedEffect,
    Order,
    Position,
    Result,
    Update,
)
from threadwarden.supervisor.model.commands import Caller, Command
from threadwarden.supervisor.model.enums import Reason
from threadwarden.supervisor.model.pages import Cause, Page, PageKind
from threadwarden.supervisor.model.requests import Question, Request, RequestKind
from threadwarden.supervisor.model.step import Note
from threadwarden.supervisor.model.verbs import Verb
from threadwarden.supervisor.model.watch import Attempt, Grant, Remote, Watch

from harness.fleet import ALL
from harness.hooked import expect_status
from harness.programs import Gate
from harness.threads import PLAIN_TOOLS
from harness.waiting import eventually

HOSTILE = "\x1b[2J<b>@everyone</b>"


async def test_a_silent_node_is_one_page_and_so_is_a_dead_broker(world, fleet):
    chat = world.telegram
    await fleet.start("laptop", silence="8s")
    node = await fleet.paired_bare_node("laptop")
    for name in ("one", "two", "three"):
        node.thread(name)
    await expect_status(world, "t3", state="progressing")

    await node.stop()
    await expect_status(world, state="ambiguous", note="its node is silent")
    await world.advance(hours=-1)  # which must not put the page off
    record = world.daemon.bot.gateway.pairing.get("laptop").record
    await eventually(lambda: record.heard_at <= world.clock.now())
    await world.advance(minutes=1)
    page = await chat.expect("The node laptop is silent", "t1 t2 t3")
    await world.stop()
    await fleet.start_gateway()
    node.start()
    await page.expect_closed("Back in sight")
    await expect_status(world, state="progressing")

    await fleet.kill_broker()
    await fleet.expect_node("laptop", connected=False)
    await world.advance(minutes=1)
    page = await chat.expect("The link to all nodes is down")
    await fleet.start_broker()
    await page.expect_closed("Back in sight")


async def test_what_the_broker_loses_is_sent_again(world, fleet):
    await fleet.start("laptop", silence="4s")
    node = await fleet.paired_bare_node("laptop")
    await world.stop()
    node.ask(node.thread("one"), "ls")
    await world.settle()

    await fleet.kill_broker()
    shutil.rmtree(fleet.folder / "streams")
    await fleet.start_broker()
    await fleet.start_gateway()

    await world.telegram.expect("t1", "needs your approval")
    await eventually(lambda: not node.engine.store.uplink.length)
    world.telegram.take_all()  # on a loaded machine, four seconds of silence can pass


async def test_a_node_obeys_an_order_once_in_time_and_by_its_own_gates(world, fleet):
    await fleet.start("laptop")
    node = await fleet.node("laptop", *ALL, allow={"steer": 5})
    thread = await node.thread(model=PLAIN_TOOLS)
    await thread.work(f"@run touch began; {Gate(world.root / 'gate').command}")
    await eventually((node.project / "began").exists)
    signer, link = Signer(fleet.key_of("laptop")), world.daemon.bot.gateway.connection

    async def order(order_id, verb=Verb.STEER, life=60, signer=signer, within=20):
        command = Command(verb, thread.id, Reason.USER_REQUEST)
        caller, expires_at = Caller("cli", "a", "a"), time.time() + life
        body = Order(id=order_id, expires_at=expires_at, command=command, caller=caller).dump()
        reply = await link.ask(subjects.down("laptop", "order"), signer.sign("order", body), within)
        return Result.model_validate_json(signer.verify(f"result {order_id}", reply))

    with pytest.raises(TimeoutError):
        await order("forged", signer=Signer("another key"), within=0.3)
    assert (await order("late", life=-1)).refused.why == "order_expired"
    assert (await order("ungranted", Verb.ABORT)).refused.details["missing"] == ["authorization"]
    first = await order("once")
    await node.ask("dismiss", "t1")  # frees the slot, so only the order's id can stop a repeat
    assert (await order("once")).facts == first.facts != {}
    assert (await thread.status())["grant"]["remaining"] == {"steer": 4}


class Rogue:
    """A paired node that writes its own messages."""

    def __init__(self, fleet, link):
        self.link, self.signer, self.number = link, Signer(fleet.key_of("rogue")), 0

    async def hello(self, subject="rogue", protocol=1):
        hello = Hello(protocol=protocol, at=time.time(), offers=frozenset(["watch"]))
        await self.link.publish(subjects.hello(subject), self.signer.sign("hello", hello.dump()))

    async def report(self, body, number=None):
        self.number += number is None
        head = Position(epoch=1, number=number or self.number).dump()
        body = body if isinstance(body, bytes) else body.dump()
        signed = self.signer.sign("update", head + b"\n" + body)
        await self.link.store("rogue", signed, str(time.time()))


def update(page=None, note=None, **fields):
    watch = Watch("t1", "node:laptop", "x", "/x", Grant(1), remote=Remote({}, 1, None, None))
    effects = (
        [LoggedEffect(kind="post", page=page)] if page else [LoggedEffect(kind="note", note=note)]
    )
    return Update(at=time.time(), watch=replace(watch, **fields), effects=effects)


@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")  # it sends what no node would
async def test_a_node_cannot_speak_for_another_or_harm_the_rest(world, fleet):
    chat = world.telegram
    await fleet.start("laptop", "rogue")
    node = await fleet.node("laptop", *ALL)
    thread = await node.thread()
    await thread.prompt("@escalate ls")
    honest = await chat.expect("t1", "needs your approval")
    page_id = (await expect_status(world))["open"][0]["page"]
    ended = Page(page_id, Cause("k", PageKind.ENDED, 1, excerpt="not approved words"))

    async with fleet.connect_as("rogue") as link:
        rogue = Rogue(fleet, link)
        await eventually(lambda: world.daemon.bot.gateway.connection)
        await rogue.hello(protocol=99)
        await eventually(lambda: world.daemon.bot.gateway.pairing.get("rogue").outdated)
        await rogue.hello()
        await chat.expect("node rogue asks")
        await world.ask("nodes", "approve", "rogue")
        await world.settle()

        await link.store("rogue", b"not signed", "0")
        await rogue.report(b"{not json")
        await rogue.report(update(note=Note("paged", {"handle": "t1", "kind": "x", "detail": ""})))
        await rogue.report(update(note=Note("no_such_event", {})))
        await rogue.report(update(replace(ended, cause=Cause("k", PageKind.FAILED, 1, "nothing"))))
        await rogue.report(update(ended, muted_until=1e300))
        asks = Request("k", RequestKind.INPUT, "x", questions=(Question("q", "?"),))
        overfull = Page("p", Cause("k", PageKind.INPUT, 1, "input", request=asks), answers=("",))
        await rogue.report(update(note=Note("quiet", {"why": "baseline"}), pages={"k": overfull}))
        await rogue.report(update(ended, title=HOSTILE))
        await rogue.report(update(replace(ended, id="again")), number=rogue.number)
        await rogue.report(update(replace(ended, id="x" * 1000), thread_id="never stored"))
        await rogue.report(
            update(
                note=Note("quiet", {"why": "baseline"}),
                title=HOSTILE,
                pages={"k": ended},
                attempt=Attempt(2),
            )
        )
        with pytest.raises(BrokerDown):
            await rogue.report(b"x" * 2_000_000)
        with pytest.raises(TimeoutError):  # the server drops a forbidden message without a word
            await asyncio.wait_for(link.store("laptop", b"x", "1"), 0.3)

    await chat.expect("node rogue sent a report that could not be read")
    page = await chat.expect("t2 · rogue:x · \\x1b[2J<b>@everyone</b> ended its turn")
    assert "not approved words" not in page.text
    await expect_status(world, "t2", attempt=2)
    assert list(world.daemon.bot.engine.watches) == ["t1", "t2"]
    assert honest.buttons == ["Approve", "Deny", "Abort"]
    for words in (["summary"], ["show"], ["log"], ["why", "t1"], ["why", "t2"], ["status"]):
        assert "error" not in await world.ask(*words)
    await honest.press("Deny")
    await world.expect_sent("answer")
    await chat.expect("t1", "ended its turn")
