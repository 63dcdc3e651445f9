"""What an agent asks or tells a person in mid-turn, while it works on.

No host keeps these open for us. One stays until it is answered or dismissed, a person begins a
turn, or the attempt ends; so neither a goal's next turn nor our own instruction loses it.
"""

from . import paging
from .requests import Request, RequestKind
from .step import Step

REMEMBERED = 200


def open_once(step: Step, request: Request) -> None:
    """A later read of the turn finds it again, though it may have been dealt with by then."""
    watch = step.watch
    if watch.turn and request.key not in watch.turn.mid_turn and not watch.attempt.end:
        watch.turn.mid_turn = [*watch.turn.mid_turn, request.key][-REMEMBERED:]
        watch.requests[request.key] = request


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
            paging.answered_elsewhere(step, key)
