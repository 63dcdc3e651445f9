"""Parses Claude Code's transcripts, and the status file that it keeps beside them."""

import re
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ....supervisor.model import observations as seen
from ....supervisor.model.enums import Failure, TurnStatus
from .. import asking
from ..sanitizing import Record, count, name, table, tables, text, words
from .parser import AFTER_FINAL, AFTER_UNMARKED, MOST_KEPT, Parser, Turn
from .tail import parse

STEADY = 0.5  # seconds, in which the next dialog of a row would have opened
_COMMAND = ("<command-name>", "<command-message>")
_LOCAL = re.compile(r"<local-command-|<bash-(?:input|stdout|stderr)>|<user-memory-input>")
_NOTICE = "<task-notification>"
_FEEDBACK = "Stop hook feedback"
_PLAN_MODE_AFTER = {"EnterPlanMode": True, asking.PLAN: False}
_TASK = re.compile(r"<task-id>([^<]{1,200})</task-id>")
_USAGE = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")
_PATIENCE = {"end_turn": AFTER_FINAL, "stop_sequence": AFTER_FINAL, "refusal": AFTER_FINAL}
# Older releases give only an error's words.
_FAILURES = {
    Failure.CONTEXT_WINDOW: r"prompt is too long|context (?:window|limit)",
    Failure.USAGE_LIMIT: r"credit balance|out of (?:extra )?usage"
    r"|hit your .{0,20}limit|(?:usage|hour|weekly|session) limit reached",
    Failure.LOGIN: r"authentication_|/login|API Error: 40[13]",
    Failure.RATE_LIMIT: r"rate_limit|API Error: 429",
    Failure.CONNECTION: r"connection error|unable to connect|timed out|ECONN",
    Failure.SERVER: r"server_error|overloaded|API Error: 5\d\d",
}
# Claude Code's error codes that name a cause. With any other, the error's words decide.
CODES = {
    "authentication_failed": Failure.LOGIN,
    "oauth_org_not_allowed": Failure.LOGIN,
    "account_on_hold": Failure.ACCOUNT,
    "verification_required": Failure.ACCOUNT,
    "cloud_credential_error": Failure.LOGIN,
    "billing_error": Failure.USAGE_LIMIT,
    "rate_limit": Failure.RATE_LIMIT,
    "overloaded": Failure.SERVER,
    "server_error": Failure.SERVER,
    "model_not_found": Failure.MODEL,
    "max_output_tokens": Failure.OTHER,
}
_FINER = {Failure.RATE_LIMIT: Failure.USAGE_LIMIT, Failure.SERVER: Failure.CONNECTION}


def failure_of(code: str, message: str) -> Failure:
    fitting = [kind for kind, signs in _FAILURES.items() if re.search(signs, message[:1000], re.I)]
    if (named := CODES.get(code)) is None:
        return next(iter(fitting), Failure.OTHER)
    return _FINER[named] if _FINER.get(named) in fitting else named


def is_a_persons(prompt: Record) -> bool:
    """Whether a person wrote it. It may also be a wake-up, a notice or another session's."""
    human = table(prompt.get("origin")).get("kind") in (None, "human")
    return human and prompt.get("promptSource") != "system"


def shows_dialog(transcript: str, session_id: str, pid: int | None = None) -> bool | None:
    """Whether the session's status says that a dialog is open, or None if that is unknown."""
    found = []
    with suppress(OSError, IndexError):
        for file in Path(transcript).parents[2].glob(f"sessions/{pid or '*'}.json"):
            session = (file.is_file() and parse(file.read_text(errors="replace"))) or {}
            if session.get("sessionId") == session_id:
                since = count(session.get("statusUpdatedAt"))
                found.append((since, session.get("status") == "waiting"))
    since, waiting = max(found, default=(0, False))  # a crash leaves its file behind
    return waiting if waiting or 0 < since / 1000 < time.time() - STEADY else None


@dataclass
class ClaudeParser(Parser):
    agent = "claude-code"

    command: tuple[str, str] | None = None  # a slash command's id and words: it may be only local
    dequeued: bool = False  # a queued message was taken, and has yet to appear
    named: bool = False  # by its owner, whose title outranks a generated one
    counted: tuple[str, int] = ("", 0)  # each part of a message repeats the message's usage
    has_main: bool = False  # the file has a record that is no sub-agent's

    def _read(self, record: Record) -> None:
        self.thread_id = name(record.get("sessionId")) or self.thread_id
        self.cwd = self.cwd or text(record.get("cwd"))[:4096]  # later ones follow its `cd`
        self.version = name(record.get("version")) or self.version
        kind = record.get("type")
        if kind in ("user", "assistant"):
            self.has_main |= record.get("isSidechain") is not True
            self.supervised = self.has_main
        if record.get("isSidechain") is True and self.has_main:
            return  # older releases write a sub-agent's records among its parent's
        match kind:
            case "user":
                self._user(record, table(record.get("message")).get("content"))
            case "assistant":
                self._assistant(record, table(record.get("message")))
            case "system":
                self._system(record)
            case "queue-operation":
                self._queue(record.get("operation"), words(record.get("content")))
            case "attachment":
                self._attachment(table(record.get("attachment")))
            case "custom-title":
                self.named = True
                self._rename(name(record.get("customTitle")))
            case "ai-title" if not self.named:
                self._rename(name(record.get("aiTitle")))

    def _user(self, record: Record, content: object) -> None:
        said, prompt_id = words(content).lstrip(), name(record.get("promptId"))
        results = [part for part in tables(content) if part.get("type") == "tool_result"]
        expansion = record.get("isMeta") and "promptSource" not in record  # of a slash command
        if said.startswith("[Request interrupted by user"):
            self._end(self._turn_of(record), TurnStatus.INTERRUPTED)
        elif results:
            turn = self._turn_of(record)
            self._note_background(table(record.get("toolUseResult")))
            for result in results:
                failed, output = result.get("is_error") is True, words(result.get("content"))
                call_id = name(result.get("tool_use_id"))
                if (asked := turn.asked.get(call_id)) and not failed:
                    turn.planning = _PLAN_MODE_AFTER.get(asked[0], turn.planning)
                self._result(call_id, failed, output)
        elif said.startswith(f"{_FEEDBACK}:"):
            self._identify(prompt_id)
            self._sent_back(said)
        elif _LOCAL.match(said):
            self._ran_locally()
        elif said.startswith(_COMMAND):
            self.command = self._new_id(record), said[:2000]
        elif expansion or record.get("isCompactSummary"):
            self._start_command()
        elif said or tables(content):
            self._prompt(record, said)

    def _turn_of(self, record: Record) -> Turn:
        if self.turn is None:
            turn = self._begin(self._new_id(record), guessed=not record.get("promptId"))
            turn.worked = True
        self._identify(name(record.get("promptId")))
        return self._current(record)

    def _new_id(self, record: Record) -> str:
        given = name(record.get("promptId"))
        used = self.turn and self.turn.id == given
        return given if given and not used else self._derived_id(record)

    def _prompt(self, record: Record, said: str) -> None:
        before, self.command = self.turn, None
        feedback = said.startswith(_NOTICE) and f"<summary>{_FEEDBACK}" in said[:200]
        if before and before.running and before.id == record.get("promptId") and not self.patience:
            turn = before
        else:
            turn = self._begin(self._new_id(record), counts=not feedback)
        turn.prompted, self.queued, self.dequeued = True, 0, False
        turn.planning = record.get("permissionMode") == "plan"
        if feedback and before and not before.failure:
            turn.answer = before.real_answer
            self._sent_back(said)
        elif self._by_a_person(said, record):
            self.background = []  # such as a server that was left running
            self._hear(turn, [said])

    def _by_a_person(self, said: str, record: Record) -> bool:
        if said.startswith(_NOTICE):
            finished = _TASK.findall(said)
            self.background = [task for task in self.background if task not in finished]
            return False
        return is_a_persons(record)

    def _start_command(self) -> None:
        if self.command:
            (turn_id, said), self.command = self.command, None
            self._hear(self._begin(turn_id), [said])
            self.queued, self.background = 0, []

    def _ran_locally(self) -> None:
        self.command = None
        if self.dequeued:
            self._unqueue(self.queued)

    def _assistant(self, record: Record, message: Record) -> None:
        content = message.get("content")
        said = words(content)
        if record.get("isApiErrorMessage") is True:
            self._start_command()
            self._fail(self._current(record), failure_of(name(record.get("error")), said), said)
            return
        if message.get("model") == "<synthetic>" or not (said or tables(content)):
            return
        self._start_command()
        if self.dequeued:  # it joined the running turn
            self.queued, self.dequeued = 0, False
        stop = name(message.get("stop_reason"))
        if said.strip():
            self._say(record, said, _PATIENCE.get(stop) if stop else AFTER_UNMARKED)
        elif stop in _PATIENCE:  # its thinking, which an answer usually follows
            self._say(record, "", AFTER_UNMARKED)
        else:
            self._working(record)
        for part in tables(content):
            if part.get("type") == "tool_use":
                self._call(record, name(part.get("id")), name(part.get("name")), part.get("input"))
        self._count(name(message.get("id")), table(message.get("usage")))

    def _count(self, message_id: str, usage: Record) -> None:
        used = sum(count(usage.get(key)) for key in _USAGE)
        more = used - (self.counted[1] if message_id and self.counted[0] == message_id else 0)
        if more > 0:
            self.tokens, self.counted = self.tokens + more, (message_id, used)
            self._news.append(seen.TokensUsed(self.tokens, more))

    def _system(self, record: Record) -> None:
        match record.get("subtype"):
            case "stop_hook_summary":  # a hook that sent it back has left its feedback by now
                self._end_if_it_seems_so()
            case "turn_duration" if self.turn and self.turn.worked:
                self._end(self.turn, TurnStatus.COMPLETED)
            case "informational" if self.turn and "and ending turn" in text(record.get("content")):
                self._end(self.turn, TurnStatus.COMPLETED)  # it overruled a Stop hook
            case "api_error":
                self._news.append(seen.Activity(seen.Doing.RETRYING))
            case "local_command":
                self._ran_locally()

    def _queue(self, operation: object, said: str) -> None:
        if operation == "dequeue":
            self.dequeued = self.queued > 0
        elif operation == "popAll":
            self._unqueue(self.queued)
        elif said.startswith(_NOTICE):
            return
        elif operation == "enqueue":
            self.queued += 1
        elif operation == "remove":
            self._unqueue(1)

    def _unqueue(self, messages: int) -> None:
        self.queued, self.dequeued = max(0, self.queued - messages), False
        if self.held and not self.queued:
            self.held = False
            self._tell_ending()

    def _attachment(self, attachment: Record) -> None:
        if attachment.get("type") == "queued_command" and self.turn and self.turn.running:
            said = words(attachment.get("prompt"))
            if self._by_a_person(said, attachment):
                self._hear(self.turn, [said])

    def _note_background(self, result: Record) -> None:
        task = result.get("backgroundTaskId") or (result.get("isAsync") and result.get("agentId"))
        if name(task):
            self.background = [*self.background, name(task)][-MOST_KEPT:]
