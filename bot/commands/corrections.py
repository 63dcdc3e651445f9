"""The commands that correct a thread's facts, hand it a skill, or say where it stands."""

import json
from dataclasses import replace

from ...adapters.messages import Card, Section
from ...supervisor.model.commands import Command, Verb
from ...supervisor.model.enums import Delivery, ErrorCode, Refusal
from ...supervisor.model.watch import Watch
from ...supervisor.writing.deltas import invalid
from ...templates.untrusted import redact, safe
from ..engine import views
from ..paging.pager import receipt_card
from .acts import perform, require_new_key
from .context import Bot, Origin, Reply
from .delta_words import holds_a_secret


def sent_reply(watch: Watch, write_id: str, origin: Origin, **more: object) -> Reply:
    write = next((write for write in watch.writes if write.id == write_id), None)
    if write is None:  # its node's report is late, and will bring the receipt
        raise Refusal(ErrorCode.STATE_UNAVAILABLE, "node_no_result")
    data = views.envelope(watch, write) | more
    if origin.chat:
        return Reply(data)
    if write.delivery is Delivery.NOT_DELIVERED:
        raise Refusal(ErrorCode.WRONG_STATE, "not_delivered", cause=write.why, nonce=write.nonce)
    return Reply(data | {"delivery": write.delivery}, receipt_card(watch, write))


async def delta(bot: Bot, command: Command, origin: Origin) -> Reply:
    watch = bot.target(command)
    require_new_key(bot, watch, command)
    if holds_a_secret(command.text):
        raise invalid("secret")
    facts = await perform(bot, watch, command, origin)
    return sent_reply(watch, facts["write"], origin, delta=facts["delta"])


async def handoff(bot: Bot, command: Command, origin: Origin) -> Reply:
    watch = bot.target(command)
    facts = await perform(bot, watch, replace(command, text=redact(command.text)), origin)
    hold_id, text = facts["hold"], facts["text"]
    data = {"handoffId": hold_id, "text": text, "handoff": facts["envelope"]}
    if facts["write"]:
        return sent_reply(watch, facts["write"], origin, decision="send", **data)
    if (page := watch.pages.get(f"hold:{hold_id}")) is None:  # its node's report is late
        raise Refusal(ErrorCode.STATE_UNAVAILABLE, "node_no_result")
    data |= {"ok": True, "handle": watch.handle, "page": page.id, "decision": "defer"}
    if origin.chat and page.posted_at:
        return Reply(data)
    if origin.chat is None and origin.caller.person:
        await perform(bot, watch, Command(Verb.SHOW, watch.handle, page=page.id), origin)
    held = Section(origin.say("replies.held", handle=watch.handle, hold=hold_id))
    return Reply(data, Card((Section(text, "quote"), held)), handle=watch.handle)


async def checkpoint(bot: Bot, command: Command, origin: Origin) -> Reply:
    watch = bot.target(command)
    data = json.loads(json.dumps(await perform(bot, watch, command, origin)))
    (target,) = data["targets"]
    target |= {"host_id": watch.host, "handle": watch.handle}  # a node knows it by other names
    text = safe(origin.say("corrections.checkpoint", watch=watch, target=target, whole=data))
    return Reply(data, Card((Section(text),)), handle=watch.handle)
