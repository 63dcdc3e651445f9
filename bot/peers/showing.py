"""What another agent is shown of a watched thread. Fields are let out by name."""

from ...supervisor.pages import Page
from ...supervisor.step import Step
from ...templates.untrusted import safe
from .. import views
from ..paging.cards import Reader, quote
from .denial import Json
from .waiting import cursor

_METADATA = (
    *("handle", "threadId", "hostId", "source", "inferred", "state", "verdict", "taskId"),
    *("project", "sight", "stalled", "failure", "goalActive", "attempt", "attemptEnd"),
    *("evidenceLevel", "phase", "lastActivityAt", "lastProductiveAt", "activity", "contract"),
    *("step", "worktree", "validation", "grant", "pending", "open"),
)


def thread(step: Step, reader: Reader, in_full: bool = True) -> Json:
    watch, view = step.watch, views.thread(step)
    shown = {name: view[name] for name in _METADATA} | {"cursor": cursor(watch)}
    if reader.excerpts:
        shown["title"] = view["title"]
    if reader.excerpts and in_full:
        pages = {page.id: page for page in watch.pages.values()}
        shown["open"] = [o | {"text": asked(pages[o["page"]], reader)} for o in view["open"]]
        shown["lastWords"] = watch.turn and safe(watch.turn.last_words)
    return shown


def asked(page: Page, reader: Reader) -> str:
    return "\n".join(part.text for part in quote(page, reader)) if reader.excerpts else ""


def checkpoint(data: Json, reader: Reader) -> Json:
    return data
