"""One thread's page: what is open, what may be done, its receipts, decisions and log."""

from ....supervisor.model.commands import Command, Verb
from ....supervisor.model.enums import Action, Reason, State
from ....supervisor.model.evidence import Verification
from ....supervisor.model.step import Step
from ....supervisor.writing import grants
from ....supervisor.writing.gates import ALLOWED_IN
from ....templates.untrusted import label, safe
from ....templates.words import say
from ...commands import dispatch
from ...commands.context import Bot
from ...engine import views
from ...engine.views import Json
from .actions import offer, origin_of
from .morning import Wish
from .parts import Parts

MOST_ENTRIES = 80
_USUAL_REASON = {
    Verb.STEER: Reason.STALE_PROGRESS,
    Verb.CONTINUE: Reason.USER_REQUEST,
    Verb.ABORT: Reason.EXPLICIT_ABORT,
}


async def thread(bot: Bot, parts: Parts, wish: Wish) -> dict[str, Json]:
    watch = bot.engine.watches.get(wish.view)
    if watch is None:
        return {"missing": {}}
    view = {
        verb.value: await _history(bot, parts, verb, wish.view) for verb in (Verb.WHY, Verb.LOG)
    }
    step, receipt = bot.engine.peek(watch), watch.work.verification
    facts, pages = views.thread(step), [page for page in watch.pages.values() if not page.outcome]
    view |= {f"page:{page.id}": parts.card(watch, page) for page in pages}
    view[watch.handle] = parts.row(watch, wish.hours)
    shown = ("threadId", "source", "verdict", "attempt", "contract", "grant", "pending")
    view["thread"] = {name: facts[name] for name in shown} | {
        "pages": [page.id for page in pages],
        "allowed": dict(step.moment.rule.allow),
        "mutedUntil": watch.muted_until if watch.muted_until > step.now else None,
        "writes": _writes(step),
        "controls": _controls(step),
    }
    if receipt:
        view["receipt"] = _receipt(receipt, parts.viewer.excerpts)
    return view


async def _history(bot: Bot, parts: Parts, verb: Verb, handle: str) -> Json:
    reply = await dispatch.execute(bot, Command(verb, handle), origin_of(bot, parts.viewer))
    entries = reply.data.get("entries", [])[-MOST_ENTRIES:]
    return {
        "entries": [
            {"at": e["at"], "event": e["event"], "text": safe(say(f"journal.{e['event']}", e=e))}
            for e in reversed(entries)
        ]
    }


def _writes(step: Step) -> list[Json]:
    """`fits` only spares a press that is bound to fail: the gates decide, and say why."""
    watch, writes = step.watch, []
    for verb, usual in _USUAL_REASON.items() if watch.turn else ():
        fits = watch.state in ALLOWED_IN[Action(verb)]
        if verb is Verb.CONTINUE and watch.state in (State.TERMINAL, State.ATTENTION):
            fits = not watch.blocked
        reasons = [r for r in Reason if verb is Verb.ABORT or r is not Reason.EXPLICIT_ABORT]
        writes.append(
            {
                "label": say("pages.button", name=verb),
                "press": offer(Command(verb, watch.handle, usual, turn=watch.turn_id)),
                "reasons": reasons,
                "note": verb is Verb.STEER and step.moment.rule.steer_notes,
                "fits": fits,
            }
        )
    return writes


def _controls(step: Step) -> list[Json]:
    watch = step.watch
    commands = [Command(Verb.UNMUTE if watch.muted_until > step.now else Verb.MUTE, watch.handle)]
    if watch.remote and not watch.remote.writes:
        return _offers(commands)
    if step.moment.contract and watch.turn and not watch.running:
        commands.append(Command(Verb.VERIFY, watch.handle, turn=watch.turn_id))
    if any(grants.lack(step, action) in grants.RENEWABLE for action in step.moment.rule.allow):
        commands.append(Command(Verb.RENEW, watch.handle))
    return _offers(commands)


def _offers(commands: list[Command]) -> list[Json]:
    return [{"label": say("board.control", verb=c.verb), "press": offer(c)} for c in commands]


def _receipt(receipt: Verification, excerpts: bool) -> Json:
    runs = [
        {
            "command": say("board.hidden_check") if run.hidden else label(run.command, 300),
            "passed": run.exit_code == 0,
            "result": say("board.run", run=run),
            "output": safe(run.output) if excerpts and not run.hidden else "",
        }
        for run in receipt.runs
    ]
    findings = [
        {
            "issue": say("verdicts.issue", issue=finding.issue),
            "subject": label(finding.subject, 200) if excerpts else "",
        }
        for finding in receipt.findings
    ]
    return {
        "verdict": receipt.verdict,
        "tree": receipt.tree and receipt.tree[:12],
        "diff": say("verdicts.diff", diff=receipt.diff),
        "runs": runs,
        "findings": findings,
    }
