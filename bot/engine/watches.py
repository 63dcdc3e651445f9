"""Holds the watches. One that has ended stays in the store, and is loaded when it is asked for."""

import weakref
from collections.abc import Callable, Collection, Iterator, Mapping

from ...adapters.store.watches import StoredWatches
from ...supervisor.model.watch import Watch
from ...supervisor.watching.ended import Ended, Wanted


class Watches(Mapping[str, Watch]):
    """Every watch by its handle, the oldest first. There is never a second object for a thread.

    `values()` loads each ended thread in turn, so what runs often uses `current`.
    """

    def __init__(self, stored: StoredWatches) -> None:
        self._stored = stored
        self._all: dict[str, Watch | Ended] = {}
        self._in_use = weakref.WeakValueDictionary[str, Watch]()  # ended, but someone holds them
        self._by_thread: dict[str, dict[str, str]] = {}  # handles, by host and thread id
        self._by_task: dict[str, str] = {}
        self.tasks: Mapping[str, Watch] = _Tasks(self._by_task, self.__getitem__)

    def __getitem__(self, handle: str) -> Watch:
        if not isinstance(found := self._all[handle], Ended):
            return found
        if (watch := self._in_use.get(handle)) is None:
            watch = self._in_use[handle] = self._stored.one(handle)
        return watch

    def __contains__(self, handle: object) -> bool:
        return handle in self._all

    def __iter__(self) -> Iterator[str]:
        return iter(self._all)

    def __len__(self) -> int:
        return len(self._all)

    def find(self, host: str, thread_id: str) -> Watch | None:
        handle = self._by_thread.get(host, {}).get(thread_id)
        return self[handle] if handle else None

    def current(self, also: Wanted | None = None) -> Iterator[Watch]:
        """The threads that have not ended, and the ended ones that `also` picks.

        Each is loaded only when it is reached, and the caller may wait in between.
        """
        picked = [
            handle
            for handle, each in self._all.items()
            if not isinstance(each, Ended) or (also and also(each))
        ]
        return (self[handle] for handle in picked if handle in self._all)

    def at_hand(self) -> Collection[Watch | Ended]:
        """Every thread, with none loaded. This is for a question that both kinds can answer."""
        return self._all.values()

    def ended(self) -> list[Ended]:
        return [each for each in self._all.values() if isinstance(each, Ended)]

    def has_ended(self, handle: str) -> bool:
        return isinstance(self._all.get(handle), Ended)

    def hold(self, watch: Watch) -> None:
        self._all[watch.handle] = watch
        self._by_thread.setdefault(watch.host, {})[watch.thread_id] = watch.handle
        if watch.task:
            self._by_task[watch.task.key] = watch.handle

    def release(self, watch: Watch) -> None:
        """Call this only when the store has the watch just as it is."""
        self._all[watch.handle], self._in_use[watch.handle] = Ended.of(watch), watch

    def rename(self, watch: Watch, thread_id: str) -> None:
        self._by_thread.get(watch.host, {}).pop(watch.thread_id, None)
        watch.thread_id = thread_id
        self.hold(watch)

    def remove(self, watch: Watch) -> None:
        self._all.pop(watch.handle, None)
        self._in_use.pop(watch.handle, None)
        self._by_thread.get(watch.host, {}).pop(watch.thread_id, None)
        self._by_task.pop(watch.task.key if watch.task else "", None)


class _Tasks(Mapping[str, Watch]):
    """The tasks' watches by key, the oldest first."""

    def __init__(self, handles: Mapping[str, str], watch: Callable[[str], Watch]) -> None:
        self._handles, self._watch = handles, watch

    def __getitem__(self, key: str) -> Watch:
        return self._watch(self._handles[key])

    def __iter__(self) -> Iterator[str]:
        return iter(self._handles)

    def __len__(self) -> int:
        return len(self._handles)
