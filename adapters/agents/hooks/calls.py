"""The bot's side of a hook. `threadwarden_hook` says how a hook proves itself."""

import asyncio
import fcntl
import json
import logging
import re
import time
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from pydantic import ValidationError

from ....supervisor.model.enums import Delivery
from ...local_socket import listening
from .events import Event
from .process import has_exited
from .threadwarden_hook import LARGEST_INPUT, locked_byte

log = logging.getLogger(__name__)

BEAT = 1
GREETING_WAIT = 5
OLDEST_MISSED = 86400
_NAME = re.compile(r"[\w.]+-(\d+)-(\d+)")
_FATES = {b"taken\n": Delivery.DELIVERED, b"gone\n": Delivery.NOT_DELIVERED}

Ending = Callable[[Delivery], None]


class Call:
    """A hook that waits for our word. It gets one, or none."""

    def __init__(self, writer: asyncio.StreamWriter | None = None) -> None:
        self._writer = writer
        self._ending: Ending | None = None
        self.open = writer is not None  # a missed event has no hook behind it
        self.held = self.blocks_agent = False

    def hold(self, on_leaving: Ending | None = None, blocks_agent: bool = True) -> None:
        """`on_leaving` hears NOT_DELIVERED if the hook gave up on us, and was not ended."""
        self.held, self.blocks_agent, self._ending = True, blocks_agent, on_leaving
        self.beat()

    def beat(self) -> None:
        if self.open and self.held:
            self._say({"hold": "blocking" if self.blocks_agent else "harmless"})

    def decide(self, message: dict[str, object], ending: Ending | None) -> None:
        """`ending` hears whether the hook passed it on."""
        if self.open:
            self._say(message)
            self.open, self._ending = False, ending
        elif ending:
            ending(Delivery.NOT_DELIVERED)

    def release(self) -> None:
        self.decide({}, None)

    def ended(self, last_line: bytes) -> None:
        ending, self._ending, self.open = self._ending, None, False
        if ending:
            ending(_FATES.get(last_line, Delivery.UNKNOWN))

    def _say(self, message: dict[str, object]) -> None:
        if self._writer and not self._writer.is_closing():
            self._writer.write(json.dumps(message).encode() + b"\n")


def _parse(name: str, data: bytes) -> Event:
    try:
        return Event.model_validate(json.loads(data) | {"id": name})
    except ValidationError as error:
        names = ", ".join(sorted({str(e["loc"][0]) for e in error.errors() if e["loc"]}))
        log.warning("A hook's input has an unusable %s; the agent got no decision", names)
        raise


def _read(path: Path) -> Event | None:
    try:
        return _parse(path.name, path.read_bytes())
    except ValidationError:
        path.unlink(missing_ok=True)
    except (OSError, ValueError, TypeError, RecursionError):
        pass  # taken already, or its hook is still writing it
    return None


def _is_vouched_for(folder: Path, data: bytes) -> bool:
    """Only a write lock stands in the way of a read lock, and a sandboxed agent can take none."""
    with folder.with_suffix(".lock").open("rb") as file:
        try:
            fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB, 1, locked_byte(data))
        except (BlockingIOError, PermissionError):
            return True
    return False


async def _receive(folder: Path, reader: asyncio.StreamReader) -> Event | None:
    line = (await _line(reader, GREETING_WAIT) or b"").decode(errors="replace")
    name, _, size = line.strip().partition(" ")
    if not _NAME.fullmatch(name):
        return None
    if not size:
        return _read(folder / name)
    with suppress(TimeoutError, EOFError, ValueError):
        async with asyncio.timeout(GREETING_WAIT):
            data = await reader.readexactly(min(int(size), LARGEST_INPUT))
        if _is_vouched_for(folder, data):
            return _parse(name, data)
    return None


def missed(folder: Path) -> list[Event]:
    """What hooks left while no bot listened, oldest first."""
    return _oldest_first(folder.iterdir())


def orphans(folder: Path, before: float) -> list[Event]:
    """What was left by hooks that were killed, or gave up, before we heard them."""
    paths = []
    for path in folder.iterdir():
        named = _NAME.fullmatch(path.name)
        if named and int(named[1]) < before * 1e9 and has_exited(int(named[2])):
            paths.append(path)
    events = _oldest_first(paths)
    for path in set(paths) - {folder / event.id for event in events}:
        path.unlink(missing_ok=True)  # it will never be whole
    return events


def _oldest_first(paths: Iterable[Path]) -> list[Event]:
    events = []
    for path in paths:
        with suppress(OSError):
            if path.stat().st_mtime < time.time() - OLDEST_MISSED:
                path.unlink()
            elif event := _read(path):
                events.append(event)
    return sorted(events, key=lambda event: event.at)


@asynccontextmanager
async def answering(folder: Path, hear: Callable[[Event, Call], None]) -> AsyncIterator[None]:
    """A call that `hear` neither holds nor decides is released."""
    tasks: set[asyncio.Task[object]] = set()

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task, call = asyncio.current_task(), Call(writer)
        assert task
        tasks.add(task)
        try:
            if event := await _receive(folder, reader):
                hear(event, call)
            if not call.held:
                call.release()
            while (line := await _line(reader, BEAT if call.blocks_agent else None)) is None:
                call.beat()
            call.ended(line)
        except asyncio.CancelledError:
            pass  # a hook that holds nobody up waits for the next bot
        except Exception:
            log.exception("Could not follow a hook; the agent got no decision")
            call.release()
        finally:
            tasks.discard(task)
            writer.close()

    folder.parent.mkdir(mode=0o700, exist_ok=True)
    folder.mkdir(mode=0o700, exist_ok=True)
    folder.with_suffix(".lock").touch(mode=0o600)
    try:
        async with listening(folder.with_suffix(".sock"), serve):
            yield
    finally:
        for task in tasks:
            task.cancel()


async def _line(reader: asyncio.StreamReader, within: float | None) -> bytes | None:
    try:
        async with asyncio.timeout(within):
            return await reader.readline()
    except TimeoutError:
        return None
    except (OSError, ValueError):
        return b""
