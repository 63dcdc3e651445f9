"""What was left out lately: threads outside every rule, and folders that are not followed."""

from dataclasses import dataclass

from ...templates.words import say
from .engine import Engine

LATELY = 86400
MOST = 1000
_FRESH = 3600  # what is seen again within this is not stored again
_THREADS, _FOLDERS = "skipped:threads", "skipped:folders"


@dataclass(frozen=True)
class Skipped:
    threads: list[str]  # the folder of each
    folders: list[str]

    @property
    def counts(self) -> dict[str, int]:
        return {"threads": len(self.threads), "folders": len(self.folders)}

    def text(self) -> str:
        """Words the counts. It names no folder, since the owner has not asked to share those."""
        return say("replies.skipped", **self.counts)


def note_thread(engine: Engine, host: str, thread_id: str, cwd: str) -> None:
    _note(engine, _THREADS, f"{host} {thread_id}", cwd)


def note_folder(engine: Engine, path: str) -> None:
    _note(engine, _FOLDERS, path, path)


def lately(engine: Engine) -> Skipped:
    """Returns what was skipped, without the threads that a rule or `watch` has since covered."""
    threads = []
    for key, (cwd, _) in _recent(engine, _THREADS).items():
        watch = engine.find(*key.split(" ", 1))
        if not (engine.policy.rule_for(cwd) or (watch and watch.watched)):
            threads.append(cwd)
    return Skipped(threads, list(_recent(engine, _FOLDERS)))


def _recent(engine: Engine, name: str) -> dict[str, tuple[str, float]]:
    stored, since = engine.store.db.get(name) or {}, engine.clock.now() - LATELY
    return {key: (place, at) for key, (place, at) in stored.items() if at > since}


def _note(engine: Engine, name: str, key: str, place: str) -> None:
    known, now = _recent(engine, name), engine.clock.now()
    if now - known.pop(key, ("", 0))[1] > _FRESH:
        engine.store.db.set(name, dict([*known.items(), (key, (place, now))][-MOST:]))
