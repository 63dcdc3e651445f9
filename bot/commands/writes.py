"""The verbs that write to an agent. Each goes through the rules' `reserve`, and so the gates."""

import json
import re
from contextlib import suppress
from dataclasses import replace

from ...adapters.agents import AgentUnavailable
from ...adapters.messages import Button, Card, Section
from ...supervisor.model.commands import Command
from ...supervisor.model.enums import Action, Delivery, ErrorCode, Gate, Refusal
from ...supervisor.model.pages import Page
from ...supervisor.model.requests import ASK_AGAIN, SAY_WHY
from ...supervisor.model.verbs import REASON, Verb
from ...supervisor.model.watch import Watch
from ...supervisor.writing import deltas, gates, handoffs, writes
from ...supervisor.writing.gates import RENEWABLE
from ...templates.untrusted import redact
from ...templates.words import say
from ..engine import views
from ..engine.skills import look_up
from ..paging.pager import receipt_card
from ..paging.quoting import quote, readable
from .context import Bot, Facts, Origin, Reply, handler, on_its_machine, perform, said

_ACTIONS = [verb for verb in Verb if verb.action]
_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"')


def open_items(watch: Watch, verb: Verb) -> list[Page]:
    return [page for page in watch.pages.values() if page.takes(verb) and not page.settled]


def bind(bot: Bot, command: Command, origin: Origin) -> Command:
    """Ties a typed answer or approval to the one page that its sender can have meant."""
    if command.verb in (Verb.INSTRUCT, Verb.REOPEN) and command.text and not origin.replied_page:
        # A late "yes" in a Slack thread was meant for an earlier page, and is no instruction.
        page = bot.target(command).page(command.page)
        if page and not _was_shown(bot, page, origin):
            raise Refusal(ErrorCode.NOT_WARRANTED, "not_paged")
    if not command.verb.decides_a_page or command.page:
        return command
    watch = bot.target(command)
    if origin.replied_page and origin.replied_page[0] == watch.handle:
        return replace(command, page=origin.replied_page[1])
    seen = [page for page in open_items(watch, command.verb) if _was_shown(bot, page, origin)]
    return replace(command, page=seen[0].id) if len(seen) == 1 else command


def pinned(command: Command, watch: Watch) -> Command | None:
    """Returns the command for a button, bound to what is open now, or None if it lacks its page."""
    page = watch.page(command.page)
    if page is None and command.verb.decides_a_page:
        return None
    return replace(
        command, thread=watch.handle, turn=watch.turn_id, revision=page and page.revision
    )


def _was_shown(bot: Bot, page: Page, origin: Origin) -> bool:
    if origin.chat is None:
        return page.seen_at is not None
    chat, typed = origin.chat, origin.caller.message
    for row in bot.engine.store.outbox.of_page(page.id):
        if row.channel != chat.name or row.sent_at is None or row.sent_at > origin.typed_at:
            continue
        # A message's date is on another clock than ours, but its place in the chat is exact.
        if typed is None or (row.ref and not chat.follows(row.ref, typed)):
            return True
    return False


def _require_new_key(bot: Bot, watch: Watch, command: Command) -> None:
    if command.key and (receipt := bot.engine.store.watches.receipt(watch, command.key)):
        raise Refusal(ErrorCode.IDEMPOTENCY_CONFLICT, "conflict", receipt=receipt)


@handler(*_ACTIONS)
async def intervene(bot: Bot, command: Command, origin: Origin) -> Reply:
    engine, watch, action = bot.engine, bot.target(command), Action(command.verb)
    sent_as = action.usually_sent_as
    _require_new_key(bot, watch, command)
    if not engine.lease.held():  # nothing may be stored, but the gates still name what is missing
        gates.require_gates(engine.peek(watch), action, sent_as, origin.caller)
    if command.reason is None and REASON in command.verb.spec.args:
        return _reason_picker(bot, watch, command, origin)
    if command.verb.decides_a_page and command.page is None:
        if picker := _page_picker(bot, watch, command, origin):
            return picker
        if items := open_items(watch, command.verb):
            gates.require_gates(engine.peek(watch), action, sent_as, origin.caller)
            why = "several_open" if len(items) > 1 else "not_paged"
            raise Refusal(ErrorCode.NOT_WARRANTED, why, pages=[page.id for page in items])

    page = watch.page(command.page)
    if watch.remote:
        _require_gates_here(bot, watch, command, origin, page)
    origin = replace(origin, readable=bool(page and readable(page, origin.viewer)))
    write_id = (await perform(bot, watch, command, origin)).get("write")
    if write_id is None and command.text in (ASK_AGAIN, SAY_WHY):  # the page's edit tells of it
        return Reply({"ok": True, "handle": watch.handle, "sent": False})
    if write_id is None:
        return said(origin.say("replies.noted", handle=watch.handle), watch, sent=False)
    return _sent_reply(watch, write_id, origin)


@on_its_machine(*_ACTIONS, Verb.DELTA)
async def _reserve(bot: Bot, watch: Watch, command: Command, origin: Origin) -> Facts:
    _require_new_key(bot, watch, command)
    with bot.engine.step(watch) as step:
        if command.verb is Verb.DELTA:
            write = writes.reserve_delta(step, command, origin.caller)
        else:
            write = writes.reserve(step, command, origin.caller, origin.readable)
        origin.consume()
    if write and origin.waits:
        await bot.links[watch.link].sender.sent(write)
    envelope = write and write.delta and deltas.envelope(write.delta)
    return {"write": write and write.id, "delta": envelope}


def _sent_reply(watch: Watch, write_id: str | None, origin: Origin, **more: object) -> Reply:
    write = next((write for write in watch.writes if write.id == write_id), None)
    if write is None:  # its node's report is late, and will bring the receipt
        raise Refusal(ErrorCode.STATE_UNAVAILABLE, "node_no_result")
    data = views.envelope(watch, write) | more
    if origin.chat:
        return Reply(data)
    if write.delivery is Delivery.NOT_DELIVERED:
        raise Refusal(ErrorCode.WRONG_STATE, "not_delivered", cause=write.why, nonce=write.nonce)
    return Reply(data | {"delivery": write.delivery}, receipt_card(watch, write, local=True))


def _require_gates_here(
    bot: Bot, watch: Watch, command: Command, origin: Origin, page: Page | None
) -> None:
    """Checks the gates against what the node last reported. The node checks them again."""
    action = Action(command.verb)
    sent_as = page.cause.sent_as(action) if page else action.usually_sent_as
    missing = gates.missing_gates(bot.engine.peek(watch), action, sent_as, origin.caller)
    if command.renew and missing.get(Gate.AUTHORIZATION) in RENEWABLE:
        del missing[Gate.AUTHORIZATION]
    gates.refuse_for(missing)


def _page_picker(bot: Bot, watch: Watch, command: Command, origin: Origin) -> Reply | None:
    """Asks which question the words answer, if several are open. Approvals have buttons."""
    shown = [page for page in open_items(watch, command.verb) if _was_shown(bot, page, origin)]
    asking = [page for page in shown if page.cause.request and page.cause.request.takes_words]
    if not (origin.chat and asking):
        return None
    lines, buttons = [origin.say("replies.pick_page", handle=watch.handle)], []
    for number, page in enumerate(asking, 1):
        gist = " ".join(section.text for section in quote(page, origin.viewer))
        lines.append(say("replies.page_choice", number=number, cause=page.cause, gist=gist))
        # As with the reasons, the typed message's key lets only one of them fire.
        bound = replace(command, thread=watch.handle, page=page.id, revision=page.revision)
        buttons.append(Button(str(number), bot.pager.key_for(bound)))
    rows = tuple(tuple(buttons[at : at + 5]) for at in range(0, len(buttons), 5))
    return Reply({"ok": True}, Card((Section("\n".join(lines)),), rows), handle=watch.handle)


def _reason_picker(bot: Bot, watch: Watch, command: Command, origin: Origin) -> Reply:
    # All the buttons carry the typed message's key, so only one of them can fire.
    bound = pinned(command, watch) or command
    buttons = tuple(
        (
            Button(
                say("replies.reason", reason=reason),
                bot.pager.key_for(replace(bound, reason=reason)),
            ),
        )
        for reason in command.verb.reasons
    )
    text = origin.say("replies.pick_reason", verb=command.verb, handle=watch.handle)
    return Reply({"ok": True}, Card((Section(text),), buttons), handle=watch.handle)


@handler(Verb.DELTA)
async def delta(bot: Bot, command: Command, origin: Origin) -> Reply:
    watch = bot.target(command)
    _require_new_key(bot, watch, command)
    if _holds_a_secret(command.text):
        raise deltas.invalid("secret")
    facts = await perform(bot, watch, command, origin)
    return _sent_reply(watch, facts.get("write"), origin, delta=facts.get("delta"))


def _holds_a_secret(text: str) -> bool:
    """Also checks each JSON string decoded, since an escape could hide a secret."""
    texts = [text]
    for literal in _STRING.findall(text):
        with suppress(ValueError):
            texts.append(json.loads(literal))
    return any(redact(each) != each for each in texts)


@handler(Verb.HANDOFF)
async def handoff(bot: Bot, command: Command, origin: Origin) -> Reply:
    watch = bot.target(command)
    facts = await perform(bot, watch, replace(command, text=redact(command.text)), origin)
    hold_id, text = facts.get("hold"), facts.get("text", "")
    data = {"handoffId": hold_id, "text": text, "handoff": facts.get("envelope")}
    if write := facts.get("write"):
        return _sent_reply(watch, write, origin, decision="send", **data)
    if (page := watch.pages.get(f"hold:{hold_id}")) is None:  # its node's report is late
        raise Refusal(ErrorCode.STATE_UNAVAILABLE, "node_no_result")
    data |= {"ok": True, "handle": watch.handle, "page": page.id, "decision": "defer"}
    if origin.chat and page.posted_at:
        return Reply(data)
    if origin.chat is None and origin.caller.person:
        await perform(bot, watch, Command(Verb.SHOW, watch.handle, page=page.id), origin)
    held = Section(origin.say("replies.held", handle=watch.handle))
    return Reply(data, Card((Section(text, "quote"), held)), handle=watch.handle)


@on_its_machine(Verb.HANDOFF)
async def _propose(bot: Bot, watch: Watch, command: Command, origin: Origin) -> Facts:
    link = bot.links.get(watch.link)
    if link is None or not link.state.attached:
        raise AgentUnavailable
    found = await look_up(link, watch, (command.skill or "").lstrip("$"))
    _require_new_key(bot, watch, command)
    with bot.engine.step(watch) as step:
        proposal = replace(found, gap=command.text, key=command.key)
        hold = handoffs.propose(step, proposal, origin.caller)
        origin.consume()
    write = next((write for write in watch.writes if write.hold == hold), None)
    if write and origin.waits:
        await link.sender.sent(write)
    envelope = handoffs.envelope(watch, hold, command.text)
    return {"hold": hold.id, "text": hold.text, "envelope": envelope, "write": write and write.id}
