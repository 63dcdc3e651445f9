"""What became of a dialog in Claude Code's TUI, where the keyboard and a hook race to answer.

A hook that has lost is not told so, and often not ended. Only Claude Code's files show who won.
"""

from pathlib import Path

from ..transcripts import sessions
from ..transcripts.shapes import table, tables
from ..transcripts.tail import Tail
from .events import Event
from .transcript import READ_AT_ONCE


def waits(event: Event) -> bool | None:
    return sessions.waits(event.transcript_path, event.session_id, event.pid)


class Dialog:
    def __init__(self, event: Event, call_id: str) -> None:
        self._event, self._call_id = event, call_id
        self._shown = event.name == "Notification"
        self.started = False  # the call runs, or has run
        self.over = False
        self.answered_by: str | None = None  # "hook", or what else the transcript names
        path = Path(event.transcript_path)
        if event.agent_id:
            own_file = f"subagents/agent-{event.agent_id}.jsonl"
            self._tail = Tail.at_end(Path(event.transcript_path.removesuffix(".jsonl"), own_file))
        else:
            self._tail = Tail.at_end(path, before=event.transcript_size)

    def look(self) -> None:
        if not self._event.agent_id:  # the status is the whole session's
            waiting = waits(self._event)
            self.over |= self._shown and waiting is False
            self._shown |= bool(waiting)
        for record in self._tail.records(READ_AT_ONCE) if self._call_id else ():
            results = tables(table(record.get("message")).get("content"))
            if any(result.get("tool_use_id") == self._call_id for result in results):
                self.over = True
                self.answered_by = table(record.get("permissionDecision")).get("source")
            elif (record.get("type"), record.get("toolUseId")) == ("call-started", self._call_id):
                self.over = self.started = True
