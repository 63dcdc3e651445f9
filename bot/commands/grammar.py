"""The one grammar: words from a chat or the command line become a `Command`, or a refusal."""

import difflib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...adapters.values import seconds
from ...supervisor.model.commands import Command
from ...supervisor.model.enums import ErrorCode, Reason, Refusal
from ...supervisor.model.requests import DENY
from ...supervisor.model.revisions import Authority, Operation, Relation, Standing
from ...supervisor.model.verbs import (
    ALL,
    KEY_OPTION,
    NOTE_MARKS,
    PAGE_OPTION,
    SYNONYMS,
    USUAL_DURATION,
    Arg,
    Effect,
    Type,
    Verb,
)
from ...templates.untrusted import storable

LONGEST_NOTE = 500
LONGEST_WHY = 300
LONGEST_ANSWER = 4000
LONGEST_DRAFT = 8000
LONGEST_CHECKLIST = 200_000
SHORTEST_KEY, LONGEST_KEY = 8, 128

_KEY = re.compile(rf"[a-zA-Z0-9_-]{{{SHORTEST_KEY},{LONGEST_KEY}}}")
KEY_PATTERN = f"^{_KEY.pattern}$"
_TASK_OPTIONS = ("contract", "passes", "after", "no-proof", "file")
_THREAD = re.compile(r"[tq]\d+|[0-9a-f]{8}-[0-9a-f-]{27}", re.IGNORECASE)
_HANDLES = re.compile(r"(?:[tq]\d{1,6},)*[tq]\d{1,6},?", re.IGNORECASE)  # shorter than any key
# Phones turn two hyphens into a dash, and quotes into curly ones.
_FLAG = re.compile(r"(?:--|—|–)([a-z][a-z-]*)(?:=(.*))?", re.DOTALL | re.IGNORECASE)
_OPENING, _CLOSING = "\"'“„‘«", "\"'”“’»"
_STRAIGHT = str.maketrans("“”", '""')
_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)


@dataclass(frozen=True)
class Word:
    text: str
    gap: str = " "  # kept, so that an answer keeps its lines


def split(line: str) -> list[Word]:
    return [Word(*parts) for parts in re.findall(r"(\S+)(\s*)", line)]


def parse(words: Sequence[Word], *, local: bool = False, in_reply: bool = False) -> Command:
    """Parses a command. A `local` write needs a reason; a reply may omit the thread."""
    words = [Word(storable(word.text), word.gap) for word in words]
    given = words[0].text.lstrip("/") if words else ""
    verb, length = Verb.of([word.text for word in words[:2]])
    if verb:
        return _Parser(verb, words[length:], local, in_reply, given.lower()).parse()
    guess = difflib.get_close_matches(given[:40].lower(), list(Verb), n=1)
    facts = {"given": given[:80], "guess": guess and guess[0], "valid": list(Verb)}
    raise Refusal(ErrorCode.INVALID_ACTION, "unknown_verb", **facts)


def task_options(words: Sequence[Word]) -> tuple[str, tuple[tuple[str, str], ...]]:
    """Takes a task's options off both ends of its text. Those in between are part of it."""
    valued, rest, flags = ("contract", "passes", "after", "file"), list(words), []

    def flag_at(at: int) -> tuple[str, str | None] | None:
        found = _FLAG.fullmatch(rest[at].text) if -len(rest) <= at < len(rest) else None
        name = found[1].lower() if found else ""
        if name not in _TASK_OPTIONS and (
            close := difflib.get_close_matches(name, _TASK_OPTIONS, 1, 0.8)
        ):
            raise _usage(Verb.QUEUE_ADD, rest[at].text, guess=f"--{close[0]}")
        return (name, found[2]) if found and name in _TASK_OPTIONS else None

    while flag := flag_at(0):
        takes_next = flag[0] in valued and flag[1] is None
        if takes_next and not rest[1:]:
            raise _usage(Verb.QUEUE_ADD, rest[0].text)
        flags.append((flag[0], rest[1].text if takes_next else flag[1] or ""))
        del rest[: 1 + takes_next]
    if rest and rest[0].text == "--":
        return _joined(rest[1:]), tuple(flags)
    first = len(flags)
    while True:
        if (flag := flag_at(-2)) and flag[0] in valued and flag[1] is None:
            flags.insert(first, (flag[0], rest[-1].text))
            del rest[-2:]
        elif flag := flag_at(-1):
            if flag[0] in valued and flag[1] is None:
                raise _usage(Verb.QUEUE_ADD, rest[-1].text)
            flags.insert(first, (flag[0], flag[1] or ""))
            del rest[-1]
        else:
            return _joined(rest), tuple(flags)


def answer(command: Command, text: str) -> Command:
    if not text:
        raise _usage(command.verb)
    return replace(command, text=_bounded(text, "answer", LONGEST_ANSWER))


class _Parser:
    """Takes a verb's arguments off the front of `rest`, in the order of its table."""

    def __init__(
        self, verb: Verb, rest: list[Word], local: bool, in_reply: bool, typed: str
    ) -> None:
        self.verb, self.rest, self.local, self.in_reply = verb, rest, local, in_reply
        self.command, self.synonym = Command(verb), typed if typed in SYNONYMS else None

    def parse(self) -> Command:
        args = self.verb.spec.args
        if self.local:
            self._local_options([arg for arg in args if arg in (KEY_OPTION, PAGE_OPTION)])
        for arg in args:
            self._positional(arg)
        options = [arg for arg in args if arg.type in (Type.OPTION, Type.SWITCH)]
        self._options({arg.name: arg for arg in options if arg not in (KEY_OPTION, PAGE_OPTION)})
        return self.command

    def _set(self, **fields: object) -> None:
        self.command = replace(self.command, **fields)

    def _word(self) -> str | None:
        return self.rest.pop(0).text if self.rest else None

    def _text(self, marks: Sequence[str] = ()) -> str:
        """Takes all the words that are left, without a leading one that is among `marks`."""
        words, self.rest = self.rest, []
        return _joined(words[1:] if words and words[0].text in marks else words)

    def _positional(self, arg: Arg) -> None:
        match arg.type:
            case Type.THREAD:
                self._thread(several=arg.usage.endswith("..."))
            case Type.REASON if self.synonym and not self.rest:
                self._set(reason=self.verb.spec.reason)
            case Type.REASON:
                self._note()  # first, since a chat may leave out what stands before it
                self._reason(self._word())
            case Type.KEY:
                self._last_key(self._word())
            case Type.WORD:
                if (word := self._word()) is None:
                    raise _usage(self.verb)
                self._set(**{arg.name: word})
            case Type.DURATION:
                self._duration(self._text())
            case Type.CHOICE:
                self._choice(arg)
            case Type.ANSWER if self.synonym:
                why = self._text(NOTE_MARKS) if self.synonym == DENY else ""
                self.command = answer(self.command, f"{self.synonym} {why}".strip())
            case Type.ANSWER:
                self.command = answer(self.command, self._text(("--",) if self.local else ()))
            case Type.TEXT:
                self._set(text=_bounded(self._text(("--",)), "note", LONGEST_ANSWER))
            case Type.TASK:
                self._task()
            case Type.WHY:
                self._set(text=_bounded(self._text(NOTE_MARKS), "reason", LONGEST_WHY))
            case Type.DELTA:
                self._delta()

    def _thread(self, several: bool) -> None:
        # `mute 2h` and a reply's `steer stale_progress` begin with something other than a thread.
        writes = self.verb.spec.effect is Effect.WRITES or self.verb.takes(Type.WHY)
        writes |= self.verb.takes(Type.TEXT)
        omits = self.in_reply and (writes or self.verb.takes(Type.DURATION))
        optional = self.verb is Verb.MUTE or omits
        if not self.rest or _FLAG.fullmatch(self.rest[0].text):
            return
        first = self.rest[0].text.rstrip(",")
        if optional and not (_THREAD.fullmatch(first) or (several and first.lower() == ALL)):
            return
        names = [self.rest.pop(0).text]
        while several and self.rest and _HANDLES.fullmatch(self.rest[0].text):
            names.append(self.rest.pop(0).text)
        if several:
            names = [name for name in ",".join(names).split(",") if name] or names
        self._set(thread=names[0], more_threads=tuple(names[1:]))

    def _note(self) -> None:
        at = next((at for at, word in enumerate(self.rest) if word.text in NOTE_MARKS), None)
        if at is not None and self.verb.takes(Type.NOTE):
            self._set(text=_bounded(_joined(self.rest[at + 1 :]), "note", LONGEST_NOTE))
            del self.rest[at:]

    def _reason(self, given: str | None) -> None:
        name = (given or "").lower().replace("-", "_")
        if name in set(Reason):
            self._set(reason=Reason(name))
        elif given and self._is_a_note(name):
            note = _bounded(f"{given} {self._text()}", "note", LONGEST_NOTE)
            self._set(reason=Reason.USER_REQUEST, text=note)
        elif given is not None or self.local:
            facts = {"verb": self.verb, "given": (given or "")[:80], "valid": list(Reason)}
            raise Refusal(ErrorCode.INVALID_REASON, "bad_reason", **facts)

    def _is_a_note(self, first: str) -> bool:
        """As in `steer t3 use the new style`, unlike a mistyped reason."""
        mistyped = "_" in first or difflib.get_close_matches(first[:40], list(Reason), cutoff=0.8)
        free = self.verb.takes(Type.NOTE) and not (self.local or self.command.text)
        return free and bool(self.rest) and not mistyped

    def _last_key(self, given: str | None) -> None:
        if self.rest:
            raise _usage(self.verb, self.rest[0].text)
        if given and given.startswith("--") and self.verb.takes(Type.NOTE) and not self.local:
            raise _usage(self.verb, given)  # a note that lacks its space, and would be dropped
        if given is not None:
            self._key(given)

    def _key(self, given: str) -> None:
        if not _KEY.fullmatch(given):
            facts = {"verb": self.verb, "pattern": _KEY.pattern}
            raise Refusal(ErrorCode.INVALID_IDEMPOTENCY_KEY, "bad_key", **facts)
        self._set(key=given)

    def _duration(self, given: str) -> None:
        if self.verb is Verb.MUTE and given.lower() == "off":
            return self._set(verb=Verb.UNMUTE)
        try:
            return self._set(seconds=seconds(given) if given else USUAL_DURATION)
        except ValueError:
            raise Refusal(ErrorCode.INVALID_ARGUMENT, "bad_duration", given=given[:80]) from None

    def _choice(self, arg: Arg) -> None:
        """Takes one of the choices with its words. The first choice is the default."""
        words, self.rest = [word.text.lower() for word in self.rest] or [arg.choices[0]], []
        length = next((len(c) for c in map(str.split, arg.choices) if c[0] == words[0]), None)
        if len(words) != length:
            raise _usage(self.verb, words[-1] if length is None or words[1:] else "")
        self._set(**{arg.name: _bounded(" ".join(words), "name", 100)})

    def _task(self) -> None:
        named = self.rest and not _FLAG.fullmatch(self.rest[0].text)
        project = (
            _bounded(self.rest.pop(0).text.rstrip(":").lower(), "name", 100) if named else None
        )
        text, flags = task_options(self.rest)
        self.rest = []
        self._set(project=project, text=_bounded(text, "checklist", LONGEST_CHECKLIST), flags=flags)
        if bool(text) == bool(files := self.command.values("file")) or (files and not self.local):
            raise _usage(self.verb)
        for file in files:
            _bounded(file, "checklist", LONGEST_CHECKLIST)

    def _delta(self) -> None:
        if self.local and self.rest[2:3] == [Word("--")]:
            del self.rest[2]
        if (text := _delta_draft(_bounded(self._text(), "delta", LONGEST_DRAFT))) is None:
            raise _usage(self.verb)
        self._set(text=text)

    def _local_options(self, args: Sequence[Arg]) -> None:
        """Takes the options that, on the command line, may stand anywhere before a `--`."""
        remaining, self.rest = iter(self.rest), []
        for word in remaining:
            if word.text == "--":
                self.rest += [word, *remaining]
            elif word.text not in (f"--{arg.name}" for arg in args):
                self.rest.append(word)
            elif (value := next(remaining, None)) is None:
                raise _usage(self.verb)
            elif word.text == "--key":
                self._key(value.text)
            else:
                self._set(page=value.text)

    def _options(self, unused: dict[str, Arg]) -> None:
        while self.rest:
            word = self.rest.pop(0)
            flag = _FLAG.fullmatch(word.text)
            if not (flag and (arg := unused.pop(flag[1].lower(), None))):
                close = difflib.get_close_matches(word.text[:40], [f"--{n}" for n in unused], n=1)
                raise _usage(self.verb, word.text, **{"guess": close[0]} if close else {})
            if arg.usage.endswith("..."):  # it may repeat
                unused[arg.name] = arg
            is_field, value = hasattr(self.command, arg.name), flag[2]
            if arg.type is Type.OPTION:
                value = self._value(arg, None if value is None else Word(value, word.gap))
            elif is_field and value is not None:
                raise _usage(self.verb, word.text)
            if is_field:
                self._set(**{arg.name: True if value is None else value})
            else:
                given = arg.name, "true" if value is None else value
                self._set(flags=(*self.command.flags, given))

    def _value(self, arg: Arg, word: Word | None) -> str:
        if word is None:
            if not self.rest or _FLAG.fullmatch(self.rest[0].text):
                raise _usage(self.verb)
            word = self.rest.pop(0)
        if self.local or "TEXT" not in arg.usage:
            return word.text
        # No shell has joined a chat's words: take them up to the closing quote, or the next flag.
        text, quoted = word.text, word.text.startswith(tuple(_OPENING))
        while self.rest and not (_closed(text) if quoted else _FLAG.fullmatch(self.rest[0].text)):
            gap, word = word.gap, self.rest.pop(0)
            text += gap + word.text
        return text[1:-1] if quoted and _closed(text) else text


def _closed(text: str) -> bool:
    return len(text) > 1 and text[-1] in _CLOSING


def _delta_draft(text: str) -> str | None:
    """Returns a delta's JSON, given as such or as one claim in words. The rules validate it."""
    if fenced := _FENCED.fullmatch(text):
        text = fenced[1].strip()
    if text.startswith(("{", "[", "/", "#")):  # the others are JSON gone wrong, and are told so
        return text if '"' in text else text.translate(_STRAIGHT)  # phones curl every quote
    relation, claim_id, value = [*text.split(maxsplit=2), "", "", ""][:3]
    relation = f"{relation.lower().removesuffix('s')}s"
    if relation == Relation.AMENDS and value:
        claim = {"operation": Operation.REPLACE, "status": Standing.VERIFIED, "value": value}
    elif relation == Relation.RETRACTS and claim_id and not value:
        claim = {"operation": Operation.WITHDRAW, "status": Standing.WITHDRAWN, "value": None}
    else:
        return None
    claim |= {"claim_id": claim_id, "authority": Authority.USER, "evidence_refs": ["operator"]}
    return json.dumps({"relation": relation, "claims": [claim]}, ensure_ascii=False)


def _usage(verb: Verb, given: str = "", **more: str) -> Refusal:
    return Refusal(ErrorCode.INVALID_ARGUMENT, "usage", verb=verb, given=given[:80], **more)


def _joined(words: Sequence[Word]) -> str:
    return "".join(word.text + word.gap for word in words).strip()


def _bounded(text: str, what: str, most: int) -> str:
    if len(text) > most:
        raise Refusal(
            ErrorCode.INVALID_ARGUMENT, "too_long", what=what, length=len(text), most=most
        )
    return storable(text)
