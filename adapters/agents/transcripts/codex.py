"""Parses Codex's rollout files, from the first format to the present one."""

import re
from dataclasses import dataclass

from ....supervisor.model import observations as seen
from ....supervisor.model.enums import TurnStatus
from ....supervisor.model.requests import LONGEST_REQUEST
from .. import asking
from ..codex.thread_files import in_plan_mode
from ..codex.wire import failure_of
from ..sanitizing import Record, commit_id, count, ends, name, table, tables, text, words
from .parser import AFTER_UNMARKED, Parser, Turn
from .tail import parse

_INJECTED = re.compile(r"\s*(?:<[a-z_ ]+[ >]|# AGENTS\.md instructions)")
_CWD = re.compile(r"<cwd>([^<]{1,4096})</cwd>")
_FAILED = re.compile(r'(?:exited with code |Exit code: |"exit_code": ?)-?[1-9]')
_HELPER = re.compile(r"subagent|guardian|title|memory")
_STILL_RUNS = re.compile(r"^Process running with session ID", re.MULTILINE)
# What a command that still runs has printed, in a script's result and in a plain call's.
_PRINTS = re.compile(
    r'"session_id": ?\d[^{}]*"output": ?"[^"]|session ID \d+\n(?:.*\n)?Output:\n\s*\S'
)
_OF_THIS_RUN = re.compile(r'^(?:Chunk ID|Wall time).*|"duration_seconds": ?[\d.]+', re.MULTILINE)


@dataclass
class CodexParser(Parser):
    agent = "codex"

    introduced: bool = False
    has_events: bool = False  # events tell a person's message from an injected one
    has_turns: bool = False  # the file marks where each turn starts and ends
    earlier: Turn | None = None  # kept in case `turn` proves to be none of the agent's
    aside: bool = False  # the owner ran a shell command or compacted, which Codex runs as a turn

    def _read(self, record: Record) -> None:
        payload = table(record.get("payload"))
        match record.get("type"):
            case "session_meta":
                self._introduce(payload)
            case "event_msg":
                self._event(record, payload)
                self.has_events = True
            case "response_item":
                self._item(record, payload)
            case "turn_context":
                self.cwd = self.cwd or text(payload.get("cwd"))[:4096]
                self._identify(name(payload.get("turn_id")))
            case "compacted":
                self.aside = True
            case None if "instructions" in record:  # the first format has no envelope
                self._introduce(record)
            case _:
                self._item(record, record)

    def _introduce(self, meta: Record) -> None:
        if self.introduced or not name(meta.get("id")):
            return  # a fork repeats the first line of the thread that it came from
        self.introduced, self.thread_id = True, name(meta.get("id"))
        self.cwd, self.version = text(meta.get("cwd"))[:4096], name(meta.get("cli_version")) or None
        self.start_commit = commit_id(table(meta.get("git")).get("commit_hash"))
        helper = table(meta.get("source")).keys() & {"subagent", "internal"}
        self.supervised = not (helper or _HELPER.search(name(meta.get("thread_source"))))

    def _event(self, record: Record, event: Record) -> None:
        turn_id = name(event.get("turn_id"))
        self.has_turns |= bool(turn_id)
        self._identify(turn_id)
        match event.get("type"):
            case "task_started" | "turn_started":
                turn = self._start(turn_id or self._derived_id(record))
                turn.planning = in_plan_mode(event)
                self.goal = table(event.get("turn_attribution")).get("turn_trigger") == "goal"
            case "thread_goal_updated":
                self.goal = table(event.get("goal")).get("status") == "active"
            case "task_complete" | "turn_complete":
                self._complete(self._turn_of(record, turn_id), event)
            case "turn_aborted":
                self._finish(self._turn_of(record, turn_id), TurnStatus.INTERRUPTED)
            case "user_message" if event.get("kind") in (None, "plain"):
                self._prompt(record, turn_id, [text(event.get("message"))])
            case "item_completed":
                self._completed_item(record, turn_id, table(event.get("item")))
            case "entered_review_mode":
                self._review(record, turn_id)
            case "exec_command_end":
                self.aside |= event.get("source") == "user_shell"
            case "stream_error":
                self._news.append(seen.Activity(seen.Doing.RETRYING))
            case "thread_name_updated":
                self._rename(name(event.get("thread_name")))
            case "token_count":
                self._count(table(event.get("info")))

    def _start(self, turn_id: str) -> Turn:
        self.has_turns, turn = True, self.turn
        if turn and turn.running and (turn.id == turn_id or (turn.review and not turn.worked)):
            return turn  # a review's inner turn is part of the review
        self.earlier, self.aside = turn, False
        return self._begin(turn_id)

    def _turn_of(self, record: Record, turn_id: str) -> Turn:
        if turn_id and not (self.turn and self.turn.id == turn_id):
            return self._start(turn_id)
        return self._current(record)

    def _review(self, record: Record, turn_id: str) -> None:
        running = self.turn if self.turn and self.turn.running and not turn_id else None
        turn = running or self._start(turn_id or self._derived_id(record))
        turn.review = turn.prompted = True

    def _prompt(self, record: Record, turn_id: str, parts: list[str | None]) -> None:
        turn = self._turn_of(record, turn_id) if turn_id else self.turn
        if not (turn and turn.running and (self.has_turns or not turn.worked)):
            turn = self._begin(self._derived_id(record), guessed=True)
        self._hear(turn, parts)

    def _completed_item(self, record: Record, turn_id: str, item: Record) -> None:
        match item.get("type"):
            case "UserMessage":
                parts = [text(part.get("text")) or None for part in tables(item.get("content"))]
                self._prompt(record, turn_id, parts)
                for key in asking.answered("".join(filter(None, parts))):
                    self._close(self._current(record), key)
            case "AgentMessage" if item.get("delivery") == "async":
                asked = name(item.get("id")), item.get("questions"), words(item.get("content"))
                for request in asking.mid_turn(self.thread_id, *asked):
                    self._open(self._current(record), request)
            case "Plan":
                # One more than is shown, which tells that it is too long.
                self._current(record).plan = text(item.get("text"))[: LONGEST_REQUEST + 1]
            case "EnteredReviewMode":
                self._review(record, turn_id)
            case "CommandExecution" if item.get("source") == "user_shell":
                self.aside = True
            case "CommandExecution":
                output = f"{text(item.get('aggregated_output'))}\n{item.get('exit_code')}"
                given = {"command": item.get("command"), "cwd": item.get("cwd")}
                self._work(record, item, "shell", given, output)
            case "FileChange":
                self._work(record, item, "apply_patch", item.get("changes"), "")
            case "McpToolCall":
                output = str(item.get("result") or item.get("error"))
                self._work(record, item, name(item.get("tool")), item.get("arguments"), output)

    def _work(self, record: Record, item: Record, tool: str, given: object, output: str) -> None:
        """Record a finished item. Nothing else shows a script's call or a background job's end."""
        call_id, turn = name(item.get("id")), self.turn
        if turn and turn.running:
            if call_id not in turn.calls:
                self._call(record, call_id, tool, given)
            self._result(call_id, item.get("status") in ("failed", "declined"), output)

    def _item(self, record: Record, item: Record) -> None:
        kind, call_id = item.get("type"), name(item.get("call_id"))
        if kind == "message" and item.get("role") == "user":
            self._user_item(record, words(item.get("content")))
        elif self.has_turns and self.turn and not self.turn.running:
            return  # only `task_started` begins the next
        elif kind == "message" and item.get("role") == "assistant":
            self.aside = False  # a compaction's summary comes before its `compacted`
            unmarked = not self.has_turns and item.get("phase") != "commentary"
            self._say(record, words(item.get("content")), AFTER_UNMARKED if unmarked else None)
        elif kind == "reasoning":
            self._working(record)
            self._news.append(seen.Activity(seen.Doing.TALKING))
        elif kind in ("function_call", "custom_tool_call", "local_shell_call"):
            given = parse(text(item.get("arguments"))) or item.get("action") or item.get("input")
            self._call(record, call_id, name(item.get("name")) or "shell", given)
        elif kind in ("function_call_output", "custom_tool_call_output"):
            output = words(item.get("output"))
            failed = bool(_FAILED.search(output[:200] + output[-200:]))
            over = not _STILL_RUNS.search(output[:200])
            self._result(call_id, failed, _OF_THIS_RUN.sub("", output) if over else None)
            if _PRINTS.search(output[:2000]):
                self._news.append(seen.Activity(seen.Doing.PRINTING))

    def _user_item(self, record: Record, said: str) -> None:
        if said.startswith("<hook_prompt"):
            self._sent_back(said)
        elif _INJECTED.match(said):
            self.aside |= said.startswith("<user_shell_command>")
            if not self.cwd and (found := _CWD.search(said)):
                self.cwd = found[1]
        elif said and not self.has_events:
            self._prompt(record, "", [said])

    def _complete(self, turn: Turn, event: Record) -> None:
        if error := event.get("error"):
            message = text(error) or text(table(error).get("message"))
            self._fail(turn, failure_of(table(error).get("codex_error_info"), message), message)
            return
        if turn.running and (said := text(event.get("last_agent_message"))):
            turn.words, turn.length, turn.worked = ends(said), len(said), True
        self._finish(turn, TurnStatus.COMPLETED)

    def _finish(self, turn: Turn, status: TurnStatus) -> None:
        if self.aside and turn.running and not (turn.prompted or turn.acted):
            self._news.append(seen.TurnEnded(seen.TurnReport(turn.id, status, aside=True)))
            self.turn, self.turns = self.earlier, self.turns - 1
        else:
            self._end(turn, status)
        self.earlier = None

    def _count(self, info: Record) -> None:
        total = count(table(info.get("total_token_usage")).get("total_tokens"))
        last = count(table(info.get("last_token_usage")).get("total_tokens"))
        if total and total != self.tokens:
            self.tokens = total
            self._news.append(seen.TokensUsed(total, last))
