"""One agent in one pane: who it is, and whether another source follows it."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from ....supervisor.model.enums import Sight, Source
from ....supervisor.model.watch import Watch
from ..sanitizing import digest
from .backend import Pane
from .processes import Process, find_agent
from .programs import Program, recognise


@dataclass
class Occupant:
    thread_id: str
    pane: Pane
    program: Program
    cwd: str
    process: Process | None  # None on another machine
    own: set[int] = field(default_factory=set)
    children: set[int] = field(default_factory=set)

    @property
    def title(self) -> str:
        return f"{self.program.name} in {self.pane.title}"

    def count_processes(self) -> None:
        if self.process:
            self.own, self.children = self.process.offspring()

    def followed_by(self, neighbours: Iterable[Watch]) -> bool:
        return any(map(self._is, neighbours))

    def _is(self, watch: Watch) -> bool:
        if self.process is None or watch.source.inferred:
            return False
        if watch.pid is not None:
            ended = watch.sight in (Sight.UNLOADED, Sight.GONE)
            return not ended and (watch.pid in self.own or watch.pid == self.pane.pid)
        if not watch.watched or watch.cwd != self.cwd:
            return False
        if watch.source is Source.TRANSCRIPT:
            return watch.in_sight and self.program.name in ("claude", "codex")
        # A terminal keeps its thread loaded, so an unloaded one is some earlier thread.
        loaded = watch.sight not in (Sight.UNLOADED, Sight.FOREIGN)
        private = self.program.one_shot or "--no-daemon" in self.program.arguments
        on_daemon = self.program.name == "codex" and not private
        return watch.source is Source.CODEX and on_daemon and loaded


def occupant_of(pane: Pane, source: Source, names: Collection[str]) -> Occupant | None:
    if pane.pid is None:
        program = recognise(pane.command, names)
        thread_id = f"{source}-{digest(pane.birth)[:8]}"
        return program and Occupant(thread_id, pane, program, pane.cwd, None)
    if process := find_agent(pane.pid, names):
        thread_id = f"{source}-{digest(process.pid, process.birth)[:8]}"
        return Occupant(thread_id, pane, process.program, process.cwd, process)
    return None
