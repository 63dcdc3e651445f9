"""What an agent asks or tells a person in mid-turn, while it works on.

No host keeps these open for us. One stays until it is answered or dismissed, a person begins a
turn, or the attempt ends; so neither a goal's next turn nor our own instruction loses it.
"""

from dataclasses import replace

from ..model.pages import Page, Quiet
from ..model.requests import Request, RequestKind
from ..model.step import Step
from ..model.watch import AttemptEnd
from ..paging import reconciling

REMEMBERED = 200
MOST_OPEN = 20


def open_once(step: Step, request: Request) -> None:
    """A later read of the turn finds it again, though it may have been dealt with by then."""
    watch, turn = step.watch, step.watch.turn
    if turn is None or request.key in turn.mid_turn or watch.attempt.end is AttemptEnd.ABORTED:
        return
    turn.mid_turn = [*turn.mid_turn, request.key][-REMEMBERED:]
    alike = (page for page in _pages(step) if _words(page.cause.request) == _words(request))
    if same := next((page for page in alike if not page.outcome), None):
        # Asked again. The page stays, and its answer goes to the newer asking.
        assert same.cause.request
        watch.requests.pop(same.cause.request.key, None)
        watch.pages[f"request:{request.key}"] = watch.pages.pop(same.cause.key)
        same.cause = replace(same.cause, key=f"request:{request.key}", request=request)
    elif sum(each.mid_turn for each in watch.requests.values()) >= MOST_OPEN:
        step.note("quiet", why=Quiet.TOO_MANY)
        return
    watch.requests[request.key] = request


def drop_paged(step: Step) -> None:
    """The work is verified without an answer. What nobody has been told of is still to be paged."""
    for page in _pages(step):
        if page.cause.request and page.posted_at is not None:
            step.watch.requests.pop(page.cause.request.key, None)


def _pages(step: Step) -> list[Page]:
    pages = step.watch.pages.values()
    return [page for page in pages if page.cause.request and page.cause.request.mid_turn]


def _words(request: Request | None) -> object:
    return request and [(question.text, question.options) for question in request.questions]


def person_spoke(step: Step, began_the_turn: bool) -> None:
    """Plain words answer a message. As in Codex's own window, they leave a question open."""
    watch = step.watch
    assert watch.turn
    for key, request in list(watch.requests.items()):
        of_this_turn = key in watch.turn.mid_turn
        if began_the_turn and request.mid_turn and not of_this_turn:
            del watch.requests[key]
        elif request.kind is RequestKind.MESSAGE and not began_the_turn:
            del watch.requests[key]
            reconciling.answered_elsewhere(step, key)
