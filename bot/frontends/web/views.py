"""What the board shows: the overview and one thread. Every list in them is bounded."""

from collections.abc import Container, Iterator
from itertools import islice
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from ....supervisor.model.commands import Command
from ....supervisor.model.enums import Action, State, Verdict
from ....supervisor.model.evidence import Verification
from ....supervisor.model.step import Event, Step
from ....supervisor.model.task import TaskState
from ....supervisor.model.verbs import Type, Verb
from ....supervisor.model.watch import Watch
from ....supervisor.paging.summary import Heading, Summary
from ....supervisor.writing import gates
from ....templates.untrusted import label, safe
from ....templates.words import say
from ...commands import dispatch, status
from ...commands.context import Bot, Origin
from ...engine.views import Json
from ...engine.views import thread as thread_json
from ...paging.quoting import Viewer
from ...paging.schedule import period_start
from . import offers, tasks
from .actions import CHANNEL, Name, limit, offer, outcome
from .parts import Parts

AT_FIRST = 15
MOST = 200  # of one section; the filter finds the rest
MOST_CONDITIONS = 8
MOST_ENTRIES = 80

Sections = dict[str, dict[str, TaskState | None]]  # by heading, then by handle


class Wish(BaseModel):
    """What one open page is looking at."""

    model_config = ConfigDict(extra="forbid")

    view: Annotated[str, Field(pattern=r"^(board|catalog|t\d{1,12})$")] = "board"
    hours: Literal[1, 12, 24, 168] = 12
    filter: Annotated[str, Field(max_length=200)] = ""
    most: Annotated[dict[str, Annotated[int, Field(ge=1, le=MOST)]], Field(max_length=20)] = {}


class About(BaseModel):
    """The thread, and the page of it, that a browser or a TUI asks about."""

    model_config = ConfigDict(extra="forbid")

    thread: Annotated[str, Field(pattern=r"^t\d{1,12}$")]
    page: Name | None = None


async def _summary(bot: Bot, parts: Parts, wish: Wish) -> tuple[Summary, Sections]:
    """Sums up the hours shown. If it began at the last summary, the board would empty daily."""
    places, words = await parts.places(wish.hours), wish.filter.casefold().split()
    sections: Sections = {name: {} for name in (*Heading, "other")}
    summary = Summary(period_start(bot.engine), bot.engine.clock.now())
    for handle in bot.engine.watches:
        section, waiting, interventions, waited, tokens, task_state, names = places[handle]
        if words and not all(word in names for word in words):
            continue
        if section:
            sections[section][handle] = task_state
        for page in waiting:
            summary.waiting.append((bot.engine.watches[handle], page))
        if interventions:
            summary.interventions.update(interventions)
        summary.waited += waited
        summary.tokens += tokens
    summary.waiting.sort(key=lambda item: item[1].cause.since)
    order = [*TaskState, None]
    by_state = sorted(sections[Heading.TASKS].items(), key=lambda item: order.index(item[1]))
    sections[Heading.TASKS] = dict(reversed(by_state))  # since a section is listed from its end
    return summary, sections


async def morning(bot: Bot, parts: Parts, wish: Wish, sent: Container[str]) -> dict[str, Json]:
    """Builds the overview in named parts, so that only those that change are sent again."""
    summary, placed = await _summary(bot, parts, wish)
    view: dict[str, Json] = {}
    room = wish.most.get("waiting", AT_FIRST)
    waiting = [  # an older page that comes late pushes none out: gone must mean settled
        (watch, page)
        for place, (watch, page) in enumerate(summary.waiting[:MOST])
        if place < room or f"page:{page.id}" in sent
    ]
    for watch, page in waiting:
        view[f"page:{page.id}"] = parts.card(watch, page)
        view[watch.handle] = parts.row(watch, wish.hours)
    sections, projects = [], tasks.projects(bot)
    states = list(placed[Heading.TASKS].values())
    for name, listed in placed.items():
        handles = list(islice(reversed(listed), wish.most.get(name, AT_FIRST)))  # the newest first
        view |= {handle: parts.row(bot.engine.watches[handle], wish.hours) for handle in handles}
        if listed or (name == Heading.TASKS and projects):
            heading = say("board.heading", name=name)
            sections.append(
                {"name": name, "heading": heading, "total": len(listed), "rows": handles}
            )
    view["board"] = {
        "waiting": {"total": len(summary.waiting), "pages": [page.id for _, page in waiting]},
        "sections": sections,
        "projects": projects,
        "promotable": states.count(TaskState.VERIFIED),
        "most": MOST,
        "filter": wish.filter,
    }
    view["totals"] = {"since": summary.since, "text": say("summary.totals", summary=summary)}
    conditions = status.conditions(bot, parts.viewer.prefix).splitlines()
    if more := len(conditions[MOST_CONDITIONS:]):
        conditions[MOST_CONDITIONS:] = [say("replies.more", number=more)]
    view["conditions"] = {"lines": conditions}
    return view


async def thread(bot: Bot, parts: Parts, wish: Wish) -> dict[str, Json]:
    watch = bot.engine.watches.get(wish.view)
    if watch is None:
        return {"missing": {}}
    view = {v.value: await _history(bot, v, wish.view, parts.viewer) for v in (Verb.WHY, Verb.LOG)}
    step, verification = bot.engine.peek(watch), watch.work.verification
    facts, pages = thread_json(step), watch.open_pages
    view |= {f"page:{page.id}": parts.card(watch, page) for page in pages}
    view[watch.handle] = parts.row(watch, wish.hours)
    shown = ("threadId", "source", "verdict", "proof", "attempt", "contract", "grant", "pending")
    view["thread"] = {name: facts[name] for name in shown} | {
        "pages": [page.id for page in pages],
        "allowed": dict(step.moment.rule.allow),
        "mutedUntil": watch.muted_until if watch.muted_until > step.now else None,
        "diff": parts.viewer.excerpts,
        "task": _task(watch, parts.viewer.excerpts),
        # The browser asks for the tail when this changes, since a node may be slow to give it.
        "tail": parts.viewer.excerpts and str(hash(ascii((watch.recent, facts)))),
        "followUp": offers.follow_up(watch) if _takes_a_follow_up(step) else None,
        "writes": _writes(step),
        "controls": [
            {"label": say("board.control", verb=c.verb), "press": offer(c)} for c in _controls(step)
        ],
    }
    if verification:
        view["verification"] = verification_of(watch, verification, parts.viewer.excerpts)
    return view


def _task(watch: Watch, excerpts: bool) -> Json | None:
    if (task := watch.task) is None:
        return None
    passes = ", ".join(watch.passes) if excerpts else ""
    facts = {"branch": task.branch, "base": task.base, "must pass": passes}
    return {
        "text": safe(task.text) if excerpts and task.text != watch.recent.task else "",
        "facts": {name: safe(value) for name, value in facts.items() if value},
    }


def _takes_a_follow_up(step: Step) -> bool:
    """Whether it takes one, though no page offers that."""
    watch = step.watch
    ended = watch.turn and watch.state in (State.IDLE, State.FAILED, State.TERMINAL)
    offered = any(Action.INSTRUCT in page.offers for page in watch.open_pages)
    return bool(ended) and not (watch.task or offered) and gates.granted(step, Action.INSTRUCT)


async def tail(bot: Bot, about: About, origin: Origin) -> Json:
    reply = await dispatch.execute(bot, Command(Verb.TAIL, about.thread), origin)
    if reply.exit_code or reply.card is None:
        return outcome(reply)
    sections = [{"style": each.style, "text": each.text} for each in reply.card.sections[1:]]
    return {"ok": True, "sections": sections}


def ending(bot: Bot, about: About) -> str:
    """Says how a page closed, and who closed it. Once it has left its watch, the journal knows."""
    watch = bot.engine.watches.get(about.thread)
    if watch and (page := watch.page(about.page)) and page.outcome:
        return say("pages.closed", outcome=page.outcome)
    events = (Event.CLOSED, Event.QUIET)
    for entry in bot.engine.store.journal.latest(about.thread, events, MOST_ENTRIES):
        if entry.get("page") == about.page and "what" in entry:
            return say("pages.closed", outcome=entry)
    return say("board.unlisted")


async def _history(bot: Bot, verb: Verb, handle: str, viewer: Viewer) -> Json:
    reply = await dispatch.execute(bot, Command(verb, handle), bot.local_origin(CHANNEL, viewer))
    entries = reply.data.get("entries", [])[-MOST_ENTRIES:]
    return {
        "entries": [
            {"at": e["at"], "event": e["event"], "text": safe(say(f"journal.{e['event']}", e=e))}
            for e in reversed(entries)
        ]
    }


def _writes(step: Step) -> list[Json]:
    """Lists the buttons that write. `fits` only spares a hopeless press: the gates still decide."""
    watch, writes = step.watch, []
    for verb in (Verb.STEER, Verb.CONTINUE, Verb.ABORT) if watch.turn and watch.watched else ():
        fits = watch.state in gates.ALLOWED_IN[Action(verb)]
        if verb is Verb.CONTINUE and watch.state in (State.TERMINAL, State.ATTENTION):
            fits = not watch.blocked
        writes.append(
            {
                "label": say("pages.button", name=verb),
                "press": offer(Command(verb, watch.handle, verb.spec.reason, turn=watch.turn_id)),
                "reasons": verb.reasons,
                "note": verb.takes(Type.NOTE) and step.moment.rule.steer_notes,
                "limit": limit(verb),
                "fits": fits,
            }
        )
    return writes


def _controls(step: Step) -> Iterator[Command]:
    watch, allowed = step.watch, step.moment.rule.allow
    if watch.task and watch.task.closed:
        return
    yield Command(Verb.UNMUTE if watch.muted_until > step.now else Verb.MUTE, watch.handle)
    if watch.remote and not watch.remote.writes:
        return
    if step.moment.contract and watch.turn and not watch.running:
        yield Command(Verb.VERIFY, watch.handle, turn=watch.turn_id)
    if any(gates.grant_problem(step, action) in gates.RENEWABLE for action in allowed):
        yield Command(Verb.RENEW, watch.handle)


def verification_of(watch: Watch, verification: Verification, excerpts: bool) -> Json:
    runs = [
        {
            "command": say("board.hidden_check") if run.hidden else label(run.command, 300),
            "passed": run.exit_code == 0,
            "result": say("verdicts.run", run=run),
            "output": safe(run.output) if excerpts and not run.hidden else "",
        }
        for run in verification.runs
    ]
    findings = [
        {
            "issue": say("verdicts.issue", issue=finding.issue),
            "subject": label(finding.subject, 200) if excerpts else "",
            "detail": label(finding.detail, 300) if excerpts else "",
        }
        for finding in verification.findings
    ]
    blocks = ("proof", "counts", "names") if excerpts else ("proof", "counts")
    notes = "\n".join(say(f"verdicts.{block}", verification=verification) for block in blocks)
    if verification.verdict is Verdict.UNVERIFIED and verification.findings:
        notes += f"\n{say('verdicts.fix', issue=verification.findings[0].issue)}"
    return {
        "verdict": verification.verdict,
        "proof": verification.proof,
        "notes": [line for line in notes.splitlines() if line],
        "tree": verification.tree and verification.tree[:12],
        "diff": verification.tree and say("verdicts.diff", diff=verification.diff),
        "limits": say("verdicts.limits", watch=watch),
        "runs": runs,
        "findings": findings,
    }
