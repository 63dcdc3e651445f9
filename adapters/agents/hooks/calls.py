"""Receives hooks' events in order: over the socket, or from the files that hooks left behind."""

import asyncio
import fcntl
import json
import logging
import re
import sqlite3
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, nullcontext, suppress
from pathlib import Path

from pydantic import ValidationError

from ....supervisor.model.enums import Delivery
from ...local_socket import listening
from .events import Event
from .process import has_exited
from .threadwarden_hook import LARGEST_INPUT, MOST_MISSED, locked_byte

log = logging.getLogger(__name__)

BEAT = 1  # seconds between signs of life to a hook that blocks its agent
GREETING_WAIT = 5
USUAL_EVENT = 2**18
OLDEST_MISSED = 86400
_FILE_NAME = re.compile(r"[\w.]+-(?P<nanoseconds>\d+)-(?P<pid>\d+)")
_LAST_LINES = {b"taken\n": Delivery.DELIVERED, b"gone\n": Delivery.NOT_DELIVERED}

OnEnd = Callable[[Delivery], None]


class Call:
    """One run of a hook. It can be held for a while, and gets at most one decision."""

    def __init__(self, event: Event, writer: asyncio.StreamWriter | None = None) -> None:
        self.event, self._writer = event, writer
        self.open = writer is not None  # no hook waits behind a missed event
        self.held = self.blocks_agent = False
        self.deadline = 0.0  # set and checked by whoever holds the call
        self._on_end: OnEnd | None = None

    @property
    def waiting(self) -> bool:
        return self.open and self.held

    def hold(self, on_end: OnEnd | None = None, blocks_agent: bool = True) -> None:
        """`on_end` gets NOT_DELIVERED if the hook gave up on us, and UNKNOWN if it was killed."""
        self.held, self.blocks_agent, self._on_end = True, blocks_agent, on_end
        self.heartbeat()

    def heartbeat(self) -> None:
        if self.waiting:
            self._send({"hold": "blocking" if self.blocks_agent else "harmless"})

    def decide(self, message: dict[str, object], on_end: OnEnd | None = None) -> None:
        """`on_end` learns whether the hook passed the decision on to its agent."""
        if self.open:
            self._send(message)
            self.open, self._on_end = False, on_end
        elif on_end:
            on_end(Delivery.NOT_DELIVERED)

    def release(self) -> None:
        self.decide({})

    def ended(self, last_line: bytes) -> None:
        on_end, self._on_end, self.open = self._on_end, None, False
        if on_end:
            on_end(_LAST_LINES.get(last_line, Delivery.UNKNOWN))

    def _send(self, message: dict[str, object]) -> None:
        if self._writer and not self._writer.is_closing():
            self._writer.write(json.dumps(message).encode() + b"\n")


class HookServer:
    """Passes each call to `handle`, and releases it if `handle` neither holds nor decides it."""

    def __init__(self, folder: Path, handle: Callable[[Call], None]) -> None:
        self.folder, self._handle = folder, handle
        self.unstored: deque[Event] = deque(maxlen=MOST_MISSED)  # they wait for room on the disk
        self._tasks: set[asyncio.Task[object]] = set()
        self._one_large = asyncio.Lock()  # any agent can send such an event, before it is checked

    @asynccontextmanager
    async def listening(self) -> AsyncIterator[None]:
        self.folder.parent.mkdir(mode=0o700, exist_ok=True)
        self.folder.mkdir(mode=0o700, exist_ok=True)
        self.folder.with_suffix(".lock").touch(mode=0o600)
        try:
            async with listening(self.folder.with_suffix(".sock"), self._serve):
                yield
        finally:
            for task in self._tasks:
                task.cancel()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.current_task()
        assert task
        self._tasks.add(task)
        try:
            if event := await self._receive(reader):
                self._answer(call := Call(event, writer))
                while (line := await _line(reader, BEAT if call.blocks_agent else None)) is None:
                    call.heartbeat()
                call.ended(line)
            else:
                writer.write(b"{}\n")  # no decision
        except asyncio.CancelledError:
            pass  # a hook that does not block its agent waits for the next bot
        except Exception:  # the hook returns no decision when its connection closes
            log.exception("Could not follow a hook; the agent got no decision")
        finally:
            self._tasks.discard(task)
            writer.close()

    async def _receive(self, reader: asyncio.StreamReader) -> Event | None:
        """Reads the event from the file that the hook names, or on a full disk from the socket."""
        line = (await _line(reader, GREETING_WAIT) or b"").decode(errors="replace")
        name, _, size = line.strip().partition(" ")
        if not _FILE_NAME.fullmatch(name):
            return None
        if not size:
            return _read(self.folder / name)
        with suppress(TimeoutError, EOFError, ValueError):
            data, total = bytearray(), min(int(size), LARGEST_INPUT)
            turn = self._one_large if total > USUAL_EVENT else nullcontext()
            async with asyncio.timeout(GREETING_WAIT), turn:
                while len(data) < total:  # one large read would be copied twice
                    data += await reader.readexactly(min(total - len(data), USUAL_EVENT))
            if self._is_locked_for(data):
                return _parse(name, data)
        return None

    def _is_locked_for(self, data: bytearray) -> bool:
        """Whether a hook holds the write lock for this data. A sandboxed agent cannot take it."""
        with self.folder.with_suffix(".lock").open("rb") as file:
            try:
                fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB, 1, locked_byte(data))
            except (BlockingIOError, PermissionError):
                return True
        return False

    def _answer(self, call: Call) -> None:
        try:
            self.replay(before=call.event.at)
            self._dispatch(call)
        except sqlite3.OperationalError:
            log.exception("Could not store a hook's event; trying again")
            call.release()
            self.unstored.append(call.event)
        if not call.held:
            call.release()

    def replay(self, before: float) -> None:
        """Handles late events now. Left for the next start, they would bring an old turn back."""
        events = {event.id: event for event in (*self._orphans(before), *self.unstored)}
        for event in sorted(events.values(), key=lambda event: event.at):
            self._dispatch(Call(event))
            if event in self.unstored:
                self.unstored.remove(event)

    def _dispatch(self, call: Call) -> None:
        """Handles the call and deletes its event's file, unless the state could not be written."""
        try:
            if call.open or not call.event.reconnects:
                self._handle(call)
        except sqlite3.OperationalError:
            raise
        except Exception:
            log.exception("Could not follow a hook; the agent got no decision")
            call.release()
        (self.folder / call.event.id).unlink(missing_ok=True)

    def _orphans(self, before: float) -> list[Event]:
        """The events of hooks that were killed, or gave up, before we answered them."""
        paths = []
        for path in self.folder.iterdir():
            name = _FILE_NAME.fullmatch(path.name)
            if name and int(name["nanoseconds"]) < before * 1e9 and has_exited(int(name["pid"])):
                paths.append(path)
        events = read_events(paths)
        for path in set(paths) - {self.folder / event.id for event in events}:
            path.unlink(missing_ok=True)  # its hook will never finish writing it
        return events


def read_events(paths: Iterable[Path]) -> list[Event]:
    """Returns the events in these files, oldest first, and deletes the files that are too old."""
    events = []
    for path in paths:
        with suppress(OSError):
            if path.stat().st_mtime < time.time() - OLDEST_MISSED:
                path.unlink()
            elif event := _read(path):
                events.append(event)
    return sorted(events, key=lambda event: event.at)


def _read(path: Path) -> Event | None:
    try:
        return _parse(path.name, path.read_bytes())
    except ValidationError:
        path.unlink(missing_ok=True)
    except (OSError, ValueError, TypeError, RecursionError):
        pass  # it was handled already, or its hook is still writing it
    return None


def _parse(name: str, data: bytes | bytearray) -> Event:
    try:
        return Event.model_validate(json.loads(data) | {"id": name})
    except ValidationError as error:
        names = ", ".join(sorted({str(e["loc"][0]) for e in error.errors() if e["loc"]}))
        log.warning("A hook's input has an unusable %s; the agent got no decision", names)
        raise


async def _line(reader: asyncio.StreamReader, within: float | None) -> bytes | None:
    """Returns None on a timeout, and no bytes when the connection has ended."""
    try:
        async with asyncio.timeout(within):
            return await reader.readline()
    except TimeoutError:
        return None
    except (OSError, ValueError):
        return b""
