"""A damaged state is named by every command, and two processes can open a new one."""

import multiprocessing
import os
import sqlite3
from contextlib import closing

import pytest

from threadwarden.adapters.store.state import Store
from threadwarden.bot.config.files import ConfigError
from threadwarden.bot.config.load import load_config
from threadwarden.bot.setup.backup import backup
from threadwarden.bot.setup.doctor import doctor

from harness import STATES

OLD_STATE = STATES / "version-3.sql"


def put_old_state(file):
    file.parent.mkdir(exist_ok=True)
    with closing(sqlite3.connect(file)) as db:
        db.executescript(OLD_STATE.read_text())


def zero(file, table="outbox"):
    with closing(sqlite3.connect(file)) as db:
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        (size,) = db.execute("PRAGMA page_size").fetchone()
        (page,) = db.execute(
            "SELECT rootpage FROM sqlite_master WHERE name = ?", (table,)
        ).fetchone()
    with file.open("r+b") as stream:
        stream.seek((page - 1) * size)
        stream.write(bytes(size))


def cut(table, column):
    def damage(file):
        with closing(sqlite3.connect(file)) as db, db:
            db.execute(f"UPDATE {table} SET {column} = substr({column}, 1, 20) WHERE rowid = 2")

    return damage


DAMAGE = {
    "the outbox's page": zero,
    "an index's page": lambda file: zero(file, "journal_by_thread"),
    "a thread's row": cut("watches", "checkpoint"),
    "a page's row": cut("outbox", "card"),
    "half": lambda file: os.truncate(file, file.stat().st_size // 2),
    "all": lambda file: os.truncate(file, 0),
}


@pytest.mark.parametrize("damage", DAMAGE)
async def test_status_doctor_and_backup_say_how_to_restore_it(world, capsys, damage):
    world.configure()
    put_old_state(file := world.state_dir / "state.db")
    assert (await world.ask("status"))["threads"]
    DAMAGE[damage](file)
    damaged = file.read_bytes()

    with pytest.raises(ConfigError, match=r"is damaged.*threadwarden restore"):
        await world.ask("status")
    assert backup(world.root / "copy.db", str(world.config_file), False) == 1
    assert await doctor(load_config(str(world.config_file))) == 1

    said = capsys.readouterr()
    assert "is damaged" in said.err and not (world.root / "copy.db").exists()
    assert any(
        line.startswith("fail  state") and "is damaged" in line for line in said.out.split("\n")
    )
    assert file.read_bytes() == damaged


async def test_the_chat_hears_once_of_damage_while_running_and_again_at_a_start(world):
    await world.start(process=True)
    file, copy = world.state_dir / "state.db", str(world.root / "copy.db")
    assert (await world.cli("backup", copy)).code == 0

    zero(file)

    await world.telegram.expect("its state is damaged", "threadwarden restore")
    assert await world.process.wait() == 2
    assert "is damaged" in (await world.cli("run")).err  # as launchd would, and the chat is spared
    assert (await world.cli("restore", copy)).code == 0
    await world.start_bot(process=True)
    await world.stop()
    os.truncate(file, 0)

    result = await world.cli("run")

    assert (result.code, "state.db is empty" in result.err) == (2, True)
    await world.telegram.expect("its state is damaged")


def open_at(barrier, file, found):
    barrier.wait()
    found.put(Store(file).installation)


@pytest.mark.parametrize("prepare", [lambda file: None, put_old_state], ids=["new", "old"])
def test_processes_that_open_a_state_together_agree(tmp_path, prepare):
    prepare(file := tmp_path / "state.db")
    context = multiprocessing.get_context("fork")
    barrier, found = context.Barrier(4), context.SimpleQueue()
    processes = [context.Process(target=open_at, args=(barrier, file, found)) for _ in range(4)]

    for process in processes:
        process.start()
    for process in processes:
        process.join()

    assert [process.exitcode for process in processes] == [0] * 4
    assert len({found.get() for _ in processes}) == 1


async def test_logs_that_kept_a_wrong_mode_are_made_writable(world):
    world.configure()
    await world.ask("log")
    with closing(sqlite3.connect(world.state_dir / "state.db")) as db:
        db.execute("SELECT * FROM meta")
        logs = list(world.state_dir.glob("state.db-*"))
        for log in logs:
            log.chmod(0o400)

        assert (await world.ask("log"))["entries"] == []

        assert [log.stat().st_mode & 0o777 for log in logs] == [0o600, 0o600]
