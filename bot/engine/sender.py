"""Takes each reserved write to its agent, once, and records what became of it."""

import asyncio
import json
import logging
import weakref
from functools import partial

from ...adapters.agents import Agent, AgentUnavailable, NotDelivered
from ...adapters.waiting import at_most
from ...supervisor.model import observations as seen
from ...supervisor.model.commands import Write
from ...supervisor.model.enums import Action, Delivery
from ...supervisor.model.step import Receipt, Send, Step
from ...supervisor.model.watch import Watch
from ...supervisor.watching.transitions import observe
from ...supervisor.writing import deltas
from ...templates.words import say
from . import views
from .engine import Engine
from .full_disk import until_stored

log = logging.getLogger(__name__)

PROOF_WAIT = 0.5  # proof usually follows at once, which saves a receipt that says "not yet"


def text_for_agent(write: Write) -> str:
    if write.hold:
        return write.hold.text
    if write.instruction:
        return write.instruction.text
    if write.delta:
        envelope = json.dumps(deltas.envelope(write.delta), ensure_ascii=False)
        return say("agent.delta", write=write, envelope=envelope)
    if write.answer and write.sent_as is not Action.ANSWER:
        if write.approves_plan:
            return say("agent.implement")
        return (
            str(write.answer.values[0]) if write.caller.person else say("agent.reply", write=write)
        )
    if write.answer:
        return ""
    if write.action is Action.ABORT:
        return ""
    return say(
        f"agent.{write.action}", write=write, quoted_note=json.dumps(write.note, ensure_ascii=False)
    )


class Sender:
    def __init__(self, engine: Engine, agent: Agent) -> None:
        self._engine, self._agent = engine, agent
        self._sends: dict[str, asyncio.Task[None]] = {}
        self._proofs: dict[str, asyncio.Event] = {}
        self._in_order: weakref.WeakValueDictionary[str, asyncio.Lock] = (
            weakref.WeakValueDictionary()
        )

    def take(self, step: Step) -> None:
        watch, store = step.watch, self._engine.store
        for effect in step.effects:
            if isinstance(effect, Send):
                write = effect.write
                store.watches.keep_receipt(watch, write.key, views.envelope(watch, write))
                store.db.on_commit(partial(self._start_send, watch, write))
            elif isinstance(effect, Receipt) and (proof := self._proofs.get(effect.write.id)):
                store.db.on_commit(proof.set)

    def _start_send(self, watch: Watch, write: Write) -> None:
        if write.id not in self._sends:
            self._proofs[write.id] = asyncio.Event()
            self._sends[write.id] = asyncio.create_task(self._send(watch, write))

    async def _send(self, watch: Watch, write: Write) -> None:
        why = ""
        try:
            async with self._in_order.setdefault(watch.handle, asyncio.Lock()):
                result = await self._agent.send(watch, write, text_for_agent(write))
            if result is Delivery.ACCEPTED:
                async with at_most(PROOF_WAIT):
                    await self._proofs[write.id].wait()
        except NotDelivered as refusal:
            result, why = Delivery.NOT_DELIVERED, str(refusal)
        except Exception as error:
            if not isinstance(error, AgentUnavailable):
                log.exception("Sending a %s to %s failed", write.action, watch.handle)
            result, why = Delivery.UNKNOWN, "no_reply"
        finally:
            del self._sends[write.id], self._proofs[write.id]
        await until_stored(lambda: self._settle(watch, seen.WriteSettled(write.id, result, why)))

    def _settle(self, watch: Watch, settled: seen.WriteSettled) -> None:
        with self._engine.step(watch) as step:  # another source may have the thread by now
            observe(step, settled)

    async def sent(self, write: Write) -> None:
        if task := self._sends.get(write.id):
            await asyncio.wait([task])

    async def drain(self) -> None:
        if self._sends:
            await asyncio.wait(self._sends.values())

    def stop(self) -> None:
        for task in self._sends.values():
            task.cancel()
