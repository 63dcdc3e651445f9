"""Runs the real daemon, and kills, starves and restores it."""

import asyncio
import contextvars
import io
import itertools
import json
import logging
import sqlite3
import traceback
from contextlib import closing, redirect_stdout, suppress

from campaign.simulated.ledger import Entry

from threadwarden.adapters.control_socket import DATABASE
from threadwarden.bot.config.load import load_config
from threadwarden.bot.daemon import wiring
from threadwarden.bot.setup import backup

PROCESS = contextvars.ContextVar("process", default=None)  # whose code is running
MOST_TURNS = 300_000  # of the loop in a night, which takes a tenth of that
_WRITES = ("INSERT", "UPDATE", "DELETE", "REPLACE")
_NEW_ENTRIES = """
    SELECT journal.id, at, event, facts, json_extract(checkpoint, '$.turn.id'),
        (SELECT key FROM json_each(checkpoint, '$.pages')
            WHERE json_extract(value, '$.id') = json_extract(facts, '$.page')),
        coalesce(json_extract(checkpoint, '$.task.text'), json_extract(checkpoint, '$.cwd'))
    FROM journal LEFT JOIN watches ON number = substr(handle, 2) + 0 WHERE journal.id > ? ORDER BY 1
"""


class Killed(asyncio.CancelledError):
    """Stops a dead process's code as soon as it reaches for the disk, a chat or an agent."""


class Process:
    def __init__(self, machine):
        self.machine, self.faults = machine, machine.night.faults
        self.dead, self.ended, self.tasks = False, asyncio.Event(), {}
        self.connections = []
        self.unrecorded = []  # the messages whose posts have returned since its last commit

    def require_life(self):
        if self.dead:
            raise Killed

    def kill(self):
        self.dead = True
        self.ended.set()
        for message in self.unrecorded:
            message.in_doubt = True

    def may_die(self, where):
        self.require_life()
        if self.faults.hits(f"kill {where}"):
            self.kill()
            raise Killed


class Connection(sqlite3.Connection):
    """SQLite, on a disk that fills up, for a process that can die on either side of a commit."""

    def __init__(self, path, *arguments, **options):
        super().__init__(path, *arguments, **options)
        super().execute("PRAGMA synchronous = OFF")
        self._process = PROCESS.get() if str(path).endswith(DATABASE) else None
        self._changes = 0
        if self._process:
            self._process.connections.append(self)

    def execute(self, query, parameters=()):
        process, execute = self._process, super().execute
        if query.startswith("PRAGMA synchronous"):
            query = "PRAGMA synchronous = OFF"
        if process is None:
            return execute(query, parameters)
        process.require_life()
        if self.in_transaction:
            commits = query == "COMMIT" and self.total_changes != self._changes
        else:
            commits, self._changes = query.startswith(_WRITES), self.total_changes
        if not commits:
            return execute(query, parameters)
        process.may_die("before a commit")
        if process.faults.lasts("full disk"):
            error = sqlite3.OperationalError("database or disk is full")
            error.sqlite_errorcode = sqlite3.SQLITE_FULL
            raise error
        cursor = execute(query, parameters)
        process.machine.committed(execute)
        process.may_die("after a commit")
        return cursor


def _unrecorded(messages, execute):
    query = "SELECT 1 FROM outbox WHERE channel = ? AND ref = ?"
    return [each for each in messages if not execute(query, (each.chat, each.ref)).fetchone()]


def _is_full_disk(error):
    if isinstance(error, BaseExceptionGroup):
        return all(map(_is_full_disk, error.exceptions))
    return error is not None and ("disk is full" in str(error) or _is_full_disk(error.__context__))


class Machine(logging.Handler):
    def __init__(self, night, folder, config_text):
        super().__init__(logging.WARNING)
        self.night, self._folder, self._path = night, folder, folder / "config.toml"
        self._path.write_text(config_text)
        self._config = load_config(str(self._path))
        self._state = self._config.state_dir / DATABASE
        self.process, self._read_to, self._backup, self._while_down = None, 0, None, None
        self._stop, self._turns = asyncio.Event(), itertools.count()

    # ---- the service manager ----

    async def keep_running(self):
        while True:
            self.process = process = Process(self)
            self._stop = asyncio.Event()
            context = contextvars.copy_context()
            context.run(PROCESS.set, process)
            self.night.note("start")
            context.run(asyncio.create_task, self._run(process, self._stop))
            try:
                await process.ended.wait()
            finally:
                await self._clear_away(process)
            if self._while_down:
                self._while_down()
                self._while_down = None
            await asyncio.sleep(self.night.random.choice((0.1, 1, 1, 10, 100)))

    async def _run(self, process, stop):
        try:
            async with wiring.running(self._config, stop=stop):
                await stop.wait()
        except Exception as error:
            self.failed("It exited", error)
        finally:
            process.kill()

    async def _clear_away(self, process):
        process.kill()
        while process.tasks:
            for task in list(process.tasks):
                task.cancel()
            await asyncio.sleep(0)
        for connection in process.connections:
            connection.close()

    def make_task(self, loop, coroutine, **options):
        task = asyncio.Task(coroutine, loop=loop, **options)
        if process := PROCESS.get():
            process.tasks[task] = None
            task.add_done_callback(process.tasks.pop)
        return task

    def between_turns(self):
        assert next(self._turns) < MOST_TURNS, "the bot never comes to rest"
        if (process := self.process) and not process.dead:
            with suppress(Killed):
                process.may_die("at an await")
            return process.dead
        return False

    # ---- what it stores and logs ----

    def committed(self, execute):
        night = self.night
        for row in execute(_NEW_ENTRIES, (self._read_to,)):
            self._read_to, wall, event, facts, turn, subject, name = row
            name = name and name.rpartition("/")[2]
            entry = Entry(night.elapsed(), wall, name, turn, event, json.loads(facts), subject)
            night.ledger.journal.append(entry)
            night.note("journal", name, turn, event, facts)
            if event == "paged":
                night.ledger.threads[name].paged(entry)
        # The next commit need not be the post's own, if the disk has only just got room again.
        self.process.unrecorded = _unrecorded(self.process.unrecorded, execute)

    def emit(self, record):
        if record.exc_info:
            self.failed(record.getMessage(), record.exc_info[1])

    def failed(self, what, error):
        dead = isinstance(error, Killed) or (PROCESS.get() and PROCESS.get().dead)
        if not (dead or _is_full_disk(error)):
            self.night.ledger.mishaps.append(f"{what}: {error!r}")
            self.night.note("ERROR", what, repr(error))
            if self.night.aloud:
                traceback.print_exception(error)

    # ---- what its owner does to it ----

    def meddle(self):
        night, hits, choice = self.night, self.night.faults.hits, self.night.random.choice
        if self.process.dead or self._stop.is_set():
            return
        if hits("sleep"):
            night.time.slept += choice((30, 600, 3600, 13 * 3600, 3 * 86400))
        elif hits("clock is set back"):
            night.time.wrong_by = min(night.time.wrong_by - 5, -choice((5, 300, 3600)))
        elif hits("clock is set forward"):
            night.time.wrong_by = max(night.time.wrong_by + 5, choice((0, 0, 0, 300, 3600)))
        elif hits("stop and start"):
            self._stop.set()
        elif self._backup and hits("restore"):
            self._while_down = self._restore
            choice((self._stop.set, self.process.kill))()
        elif self._backup and hits("restore with the state lost"):
            self._while_down = lambda: self._restore(lost=True)
            self.process.kill()
        elif night.random.random() < 0.3 and not night.has_tasks:  # which need git to restore
            self._backup = self._folder / f"backup-{night.elapsed()}.db"
            self._backed_up = night.elapsed(), len(night.ledger.journal)
            self._command(backup.backup)

    def _restore(self, lost=False):
        for file in self._state.parent.glob(f"{DATABASE}*") if lost else ():
            file.unlink()
        self._command(backup.restore)
        ledger, (since, entries) = self.night.ledger, self._backed_up
        with closing(sqlite3.connect(self._state)) as db:
            self._read_to = db.execute("SELECT max(id) FROM journal").fetchone()[0] or 0
            forgotten = _unrecorded(ledger.messages, db.execute)
        # The result of each post and edit since the backup is unknown to the restored state.
        for message in forgotten + [m for m in ledger.messages if m.versions[-1][0] >= since]:
            message.in_doubt = True
        for entry in ledger.journal[entries:]:
            entry.undone_at = entry.undone_at or self.night.elapsed()
        for thread in (thread for thread in ledger.threads.values() if thread.turn):
            if thread.story.paged and thread.story.paged.undone_at:
                thread.story.paged = None

    def _command(self, verb):
        self.night.note(verb.__name__)
        with redirect_stdout(io.StringIO()) as said:
            assert verb(self._backup, str(self._path), False) == 0, said.getvalue()
