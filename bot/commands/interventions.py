"""The commands that write to an agent. Each goes through `writes.reserve`, and so the gates."""

from dataclasses import replace

from ...adapters.messages import Button, Card, Section
from ...supervisor.model.commands import Command, Verb
from ...supervisor.model.enums import Action, ErrorCode, Gate, Reason, Refusal
from ...supervisor.model.pages import Page
from ...supervisor.model.watch import Watch
from ...supervisor.writing import gates
from ...supervisor.writing.grants import RENEWABLE
from ...templates.words import say
from ..paging.cards import quote, readable
from .acts import open_items, perform, require_new_key
from .context import Bot, Origin, Reply, said
from .corrections import sent_reply

BOUND = (Verb.ANSWER, Verb.APPROVE_HANDOFF, Verb.ACCEPT, Verb.REJECT)
_PICKED_REASON = {
    Verb.STEER: [reason for reason in Reason if reason is not Reason.EXPLICIT_ABORT],
    Verb.ABORT: sorted(Reason, key=lambda reason: reason is not Reason.EXPLICIT_ABORT),
}


def bind(bot: Bot, command: Command, origin: Origin) -> Command:
    """Tie a typed answer or approval to the one item that its sender can have meant."""
    if command.verb not in BOUND or command.page:
        return command
    watch = bot.target(command)
    if origin.replied_page and origin.replied_page[0] == watch.handle:
        return replace(command, page=origin.replied_page[1])
    seen = [page for page in open_items(watch, command.verb) if _was_shown(bot, page, origin)]
    return replace(command, page=seen[0].id) if len(seen) == 1 else command


def pinned(command: Command, watch: Watch) -> Command | None:
    """The command for a button: bound to what is open now, or None if it names nothing."""
    page = watch.page(command.page)
    if page is None and command.verb in BOUND:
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


async def intervene(bot: Bot, command: Command, origin: Origin) -> Reply:
    engine, watch, action = bot.engine, bot.target(command), Action(command.verb)
    require_new_key(bot, watch, command)
    if not engine.lease.held():  # nothing may be stored, but the gates still name what is missing
        gates.require_gates(engine.peek(watch), action, action, origin.caller)
    if command.reason is None and command.verb in _PICKED_REASON:
        return _reason_picker(bot, watch, command, origin)
    if command.verb in (Verb.ANSWER, Verb.APPROVE_HANDOFF) and command.page is None:
        if picker := _page_picker(bot, watch, command, origin):
            return picker
        _refuse_unbound(bot, watch, action, origin)

    page = watch.page(command.page)
    if watch.remote:
        _require_gates_here(bot, watch, command, origin, page)
    shown = bool(page and readable(page, origin.viewer))
    write_id = (await perform(bot, watch, command, origin, shown))["write"]
    if write_id is None:
        return said(origin.say("replies.noted", handle=watch.handle), watch, sent=False)
    return sent_reply(watch, write_id, origin)


def _require_gates_here(
    bot: Bot, watch: Watch, command: Command, origin: Origin, page: Page | None
) -> None:
    """By what its node last reported. The node asks again, by what it knows now."""
    action = Action(command.verb)
    sent_as = page.cause.sent_as(action) if page else action
    missing = gates.missing_gates(bot.engine.peek(watch), action, sent_as, origin.caller)
    if command.renew and missing.get(Gate.AUTHORIZATION) in RENEWABLE:
        del missing[Gate.AUTHORIZATION]
    gates.refuse_for(missing)


def _refuse_unbound(bot: Bot, watch: Watch, action: Action, origin: Origin) -> None:
    if items := open_items(watch, Verb(action)):
        gates.require_gates(bot.engine.peek(watch), action, action, origin.caller)
        why = "several_open" if len(items) > 1 else "not_paged"
        raise Refusal(ErrorCode.NOT_WARRANTED, why, pages=[page.id for page in items])


def _page_picker(bot: Bot, watch: Watch, command: Command, origin: Origin) -> Reply | None:
    """For words that could answer several questions. An approval has buttons of its own."""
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
        (Button(reason, bot.pager.key_for(replace(bound, reason=reason))),)
        for reason in _PICKED_REASON[command.verb]
    )
    text = origin.say("replies.pick_reason", verb=command.verb, handle=watch.handle)
    return Reply({"ok": True}, Card((Section(text),), buttons), handle=watch.handle)
