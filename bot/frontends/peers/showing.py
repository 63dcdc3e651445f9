"""What another agent is shown of a watched thread. Fields are let out by name."""

from ....supervisor.model.pages import Page
from ....supervisor.model.step import Step
from ....supervisor.model.watch import Watch
from ....templates.untrusted import safe
from ...engine import views
from ...paging.cards import Viewer, quote
from .denial import Json
from .waiting import cursor

_METADATA = (
    *("handle", "threadId", "hostId", "source", "inferred", "state", "verdict", "taskId"),
    *("project", "sight", "stalled", "failure", "goalActive", "attempt", "attemptEnd"),
    *("evidenceLevel", "phase", "lastActivityAt", "lastProductiveAt", "activity", "contract"),
    *("step", "worktree", "validation", "grant", "pending", "open"),
)


def thread(step: Step, viewer: Viewer, in_full: bool = True) -> Json:
    watch, view = step.watch, views.thread(step)
    shown = {name: view[name] for name in _METADATA} | {"cursor": cursor(watch)}
    if viewer.excerpts:
        shown["title"] = view["title"]
    if viewer.excerpts and in_full:
        pages = {page.id: page for page in watch.pages.values()}
        shown["open"] = [o | {"text": asked(pages[o["page"]], viewer)} for o in view["open"]]
        shown["lastWords"] = watch.turn and safe(watch.turn.last_words)
    return shown


def asked(page: Page, viewer: Viewer) -> str:
    """Never a verifier's findings: the reader may be the agent that a hidden check is kept from."""
    shown = viewer.excerpts and page.cause.verification is None
    return "\n".join(part.text for part in quote(page, viewer)) if shown else ""


def checkpoint(data: Json, watch: Watch) -> Json:
    """With the cursor that a wait takes."""
    return data | {"ok": True, "targets": [t | {"cursor": cursor(watch)} for t in data["targets"]]}
