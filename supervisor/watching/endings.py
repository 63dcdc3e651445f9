"""What a completed turn leaves for a person."""

import re

from ..model.requests import LONGEST_REQUEST, Question, Request, RequestKind
from ..model.watch import Turn, Watch
from ..reading.labels import Label, Reading

YES_OR_NO = ("Yes", "No")
_LISTED = re.compile(r"^\W{0,4}(?:Option )?([1-9A-H])[.):]\W{0,3} +(\S.*)$", re.MULTILINE)
_OPEN_QUESTION = re.compile(r"\b(?:or|which|what|where|who|how|when|why)\b[^.?!\n]*\?\W*$", re.I)


def wants_a_reply(reading: Reading) -> bool:
    return reading.asks or reading.label in (Label.ASKS_TO_CONTINUE, Label.NEEDS_DECISION)


def ask(watch: Watch, turn: Turn) -> None:
    """Leave its plan or its last words open. The answer starts the next turn."""
    turn.asked, key = True, f"last-words:{turn.id}"
    if turn.offers_plan:
        text, whole = turn.plan[:LONGEST_REQUEST], len(turn.plan) <= LONGEST_REQUEST
        terms = (("last_words", turn.last_words),) if turn.last_words.strip() else ()
        request = Request(
            key, RequestKind.PLAN, watch.thread_id, text, whole, terms, blocking=False
        )
    else:
        question = Question("reply", turn.last_words, _one_tap_answers(turn.last_words[-1000:]))
        request = Request(key, RequestKind.QUESTION, watch.thread_id, questions=(question,))
    watch.requests[key] = request


def withdraw(watch: Watch) -> None:
    watch.requests = {key: each for key, each in watch.requests.items() if each.holds_turn}


def _one_tap_answers(words: str) -> tuple[str, ...]:
    if words.rstrip(" \n*_)").endswith("?") and not _OPEN_QUESTION.search(words[-300:]):
        return YES_OR_NO
    listed = [f"{mark}. {text.replace('**', '')}"[:200] for mark, text in _LISTED.findall(words)]
    # A numbered list of questions is no choice between answers.
    is_choice = len(listed) > 1 and "?" in words and not any("?" in line for line in listed)
    return tuple(listed) if is_choice else ()
