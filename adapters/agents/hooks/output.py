"""No hook shows what a running command prints, but Claude Code has it print to a file."""

from ....supervisor.model.observations import Activity, Doing
from .thread import Thread

LOOK_EVERY = 15


class Output:
    def __init__(self, thread: Thread) -> None:
        self._thread = thread
        self._began_at = self._looked_at = 0.0
        self._size = 0

    def begins(self, at: float) -> None:
        self._began_at, self._looked_at, self._size = at, self._thread.rules.now, 0

    def look(self) -> None:
        thread, process = self._thread, self._thread.memory.process
        if not (thread.claude and process and thread.watch.progress.commands_running):
            return
        if (now := thread.rules.now) >= self._looked_at + LOOK_EVERY:
            before, self._size, self._looked_at = self._size, process.printed(self._began_at), now
            if self._size > before:
                thread.tell(Activity(Doing.PRINTING))
