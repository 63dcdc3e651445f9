"""The one grammar: words from a chat or the command line become a `Command`, or a refusal."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...supervisor.model.commands import Command, Verb
from ...supervisor.model.enums import ErrorCode, Reason, Refusal
from ...templates.untrusted import storable
from ..config.values import seconds
from .arguments import NOTE_MARKS
from .delta_words import LONGEST_DRAFT, draft
from .flags import query_flags

LONGEST_NOTE = 500
LONGEST_WHY = 300
LONGEST_ANSWER = 4000
SHORTEST_KEY, LONGEST_KEY = 8, 128
DEFAULT_MUTE = 3600

_KEY = re.compile(rf"[a-zA-Z0-9_-]{{{SHORTEST_KEY},{LONGEST_KEY}}}")
_THREAD = re.compile(r"t\d+|[0-9a-f]{8}-[0-9a-f-]{27}", re.IGNORECASE)
_ALIASES = {"start": Verb.HELP}  # what Telegram's Start button sends
_WITH_REASON = (Verb.STEER, Verb.ABORT, Verb.CONTINUE, Verb.APPROVE_HANDOFF)
_WITHOUT_THREAD = (Verb.SUMMARY, Verb.HELP, Verb.HERE, Verb.AWAY)
_NODES_WORDS = {"list": 1, "pending": 1, "approve": 2, "revoke": 2}
_OPTIONS = {
    Verb.ANSWER: ("--key", "--page"),
    Verb.APPROVE_HANDOFF: ("--page",),
    Verb.DELTA: ("--key",),
}


@dataclass(frozen=True)
class Word:
    text: str
    gap: str = " "  # kept, so that an answer keeps its lines


def split(line: str) -> list[Word]:
    return [Word(*parts) for parts in re.findall(r"(\S+)(\s*)", line)]


def verb_of(word: str) -> Verb | None:
    name = word.lstrip("/").lower().replace("_", "-")
    return Verb(name) if name in set(Verb) else _ALIASES.get(name)


def parse(words: Sequence[Word], *, local: bool = False, in_reply: bool = False) -> Command:
    """The command line (`local`) needs a write's reason and key; a reply may omit the thread."""
    words = [Word(storable(word.text), word.gap) for word in words]
    given = words[0].text.lstrip("/") if words else ""
    if (verb := verb_of(given)) is None:
        guess = difflib.get_close_matches(given[:40].lower(), list(Verb), n=1)
        raise Refusal(
            ErrorCode.INVALID_ACTION,
            "unknown_verb",
            given=given[:80],
            guess=guess and guess[0],
            valid=list(Verb),
        )
    command, rest = Command(verb), list(words[1:])
    if verb is Verb.SESSIONS:
        return replace(command, flags=query_flags([(w.text, w.gap) for w in rest], local))
    if verb is Verb.NODES:
        return _nodes(command, [word.text.lower() for word in rest] or ["list"])
    if local:
        command, rest = _options(command, rest)
    # `mute 2h` and a reply's `steer stale_progress` begin with something other than a thread.
    optional = verb is Verb.MUTE or (
        in_reply and (verb.action or verb in (Verb.HANDOFF, Verb.DELTA))
    )
    if rest and verb not in _WITHOUT_THREAD and (not optional or _THREAD.fullmatch(rest[0].text)):
        command = replace(command, thread=rest.pop(0).text)

    if verb in _WITH_REASON:
        return _write(command, rest, local)
    if verb is Verb.ANSWER:
        return answer(command, _text(rest[1:] if local and rest[:1] == [Word("--")] else rest))
    if verb is Verb.HANDOFF:
        if not rest:
            raise _usage(verb)
        why = _text(rest[2:] if rest[1:] and rest[1].text in NOTE_MARKS else rest[1:])
        return replace(command, skill=rest[0].text, text=_bounded(why, "reason", LONGEST_WHY))
    if verb is Verb.DELTA:
        if local and rest[2:3] == [Word("--")]:
            del rest[2]
        if (text := draft(_bounded(_text(rest), "delta", LONGEST_DRAFT))) is None:
            raise _usage(verb)
        return replace(command, text=text)
    if verb is Verb.WATCH and len(rest) == 2 and rest[0].text in ("--contract", "—contract"):
        return replace(command, contract=rest[1].text)
    if verb is Verb.MUTE:
        return _mute(command, _text(rest))
    if verb is Verb.SUMMARY and rest and rest[0].text in ("--send", "—send"):
        command, rest = replace(command, send=True), rest[1:]
    if rest:
        raise _usage(verb, rest[0].text)
    return command


def answer(command: Command, text: str) -> Command:
    if not text:
        raise _usage(Verb.ANSWER)
    return replace(command, text=_bounded(text, "answer", LONGEST_ANSWER))


def _usage(verb: Verb, given: str = "") -> Refusal:
    return Refusal(ErrorCode.INVALID_ARGUMENT, "usage", verb=verb, given=given[:80])


def _text(words: Sequence[Word]) -> str:
    return "".join(word.text + word.gap for word in words).strip()


def _bounded(text: str, what: str, most: int) -> str:
    if len(text) > most:
        raise Refusal(
            ErrorCode.INVALID_ARGUMENT, "too_long", what=what, length=len(text), most=most
        )
    return storable(text)


def _options(command: Command, words: list[Word]) -> tuple[Command, list[Word]]:
    rest, remaining = [], iter(words)
    for word in remaining:
        if word.text == "--":
            return command, [*rest, word, *remaining]
        if word.text not in _OPTIONS.get(command.verb, ()):
            rest.append(word)
        elif (value := next(remaining, None)) is None:
            raise _usage(command.verb)
        elif word.text == "--key":
            command = replace(command, key=_key(command.verb, value.text))
        else:
            command = replace(command, page=value.text)
    return command, rest


def _key(verb: Verb, given: str) -> str:
    if not _KEY.fullmatch(given):
        raise Refusal(ErrorCode.INVALID_IDEMPOTENCY_KEY, "bad_key", verb=verb, pattern=_KEY.pattern)
    return given


def _write(command: Command, rest: list[Word], local: bool) -> Command:
    verb = command.verb
    mark = next((at for at, word in enumerate(rest) if word.text in NOTE_MARKS), None)
    if verb is Verb.STEER and mark is not None:
        command = replace(command, text=_bounded(_text(rest[mark + 1 :]), "note", LONGEST_NOTE))
        rest = rest[:mark]
    reason, key, *extra = [*(word.text for word in rest), None, None]
    if reason is not None or local:
        name = (reason or "").lower().replace("-", "_")
        if name not in set(Reason):
            raise Refusal(
                ErrorCode.INVALID_REASON,
                "bad_reason",
                verb=verb,
                given=(reason or "")[:80],
                valid=list(Reason),
            )
        command = replace(command, reason=Reason(name))
    if extra and extra[0] is not None:
        raise _usage(verb, extra[0])
    if key and key.startswith("--") and verb is Verb.STEER and not local:
        raise _usage(verb, key)  # a note that lacks its space, and would be dropped
    if key is not None or local:
        command = replace(command, key=_key(verb, key or ""))
    return command


def _nodes(command: Command, words: list[str]) -> Command:
    if len(words) != _NODES_WORDS.get(words[0]):
        raise _usage(command.verb, words[-1] if words[0] not in _NODES_WORDS or words[1:] else "")
    return replace(command, text=_bounded(" ".join(words), "name", 100))


def _mute(command: Command, duration: str) -> Command:
    if duration.lower() == "off":
        return replace(command, verb=Verb.UNMUTE)
    try:
        return replace(command, seconds=seconds(duration) if duration else DEFAULT_MUTE)
    except ValueError:
        raise Refusal(ErrorCode.INVALID_ARGUMENT, "bad_duration", given=duration[:80]) from None
