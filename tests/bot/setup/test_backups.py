"""`backup` while the bot runs, and `restore` of a state that has missed what came after."""

import asyncio
import shutil
from uuid import uuid4

import pytest

from threadwarden.bot.setup.backup import backup, restore
from threadwarden.supervisor.model.commands import SUPERVISOR, Command
from threadwarden.supervisor.model.enums import Action, Source
from threadwarden.supervisor.model.verbs import Verb
from threadwarden.supervisor.queue import tasks
from threadwarden.supervisor.writing import gates

from harness.chats import only_on
from harness.hooked import Caller, restart_bot, start_bot
from harness.queue import Night, writes
from harness.shop import CHEAT, DONE, PYTEST, under_contract
from harness.waiting import eventually
from harness.world import EVERYTHING


@pytest.fixture
def call(world, capsys):
    async def call(program, file):
        code = await asyncio.to_thread(program, file, str(world.config_file), False)
        return code, "".join(capsys.readouterr())

    return call


async def test_a_backup_on_a_new_disk_still_knows_the_baseline(world, call):
    thread = await under_contract(world, allow={}, contract={"verify": [PYTEST]})
    await thread.work(f"{CHEAT} ;; @hang")
    await eventually(lambda: "test_sum" not in (world.project / "tests/test_cart.py").read_text())
    file = world.root / "it's 100% ?.db"

    assert (await world.cli("backup", str(file))).code == 0

    kept = file.read_bytes()
    assert file.stat().st_mode & 0o777 == 0o600
    assert world.telegram.fake.token.encode() not in kept
    assert "never overwrites" in (await call(backup, file))[1]
    assert "Stop it" in (await call(restore, file))[1]
    await thread.interrupt()
    await world.stop()
    shutil.rmtree(world.state_dir)

    assert (await call(restore, file))[0] == 0

    assert file.read_bytes() == kept
    assert (world.state_dir / "state.db").stat().st_mode & 0o777 == 0o600
    await world.start_bot()
    await thread.run(DONE)
    await world.telegram.expect("review", "test_sum")


async def test_a_restored_state_sends_nothing_again(world, call):
    await world.start(allow=EVERYTHING | {"continue": 1})
    thread, file = await world.thread(), world.root / "backup.db"
    await thread.run("@say Here is the list.")
    await world.telegram.expect("ended its turn")
    # The backup catches a command that is stored, and not yet carried out.
    caught_up = world.daemon.bot.links["gateway:local"].ready
    caught_up.clear()
    await world.telegram.command("continue t1 user_request again-0001")
    await eventually(lambda: world.daemon.bot.engine.store.inbox.oldest("telegram"))
    assert (await call(backup, file))[0] == 0
    world.model.react("[Threadwarden", "@say Here is another list.")
    caught_up.set()
    await world.expect_write()
    await world.telegram.expect("continue", "t1")
    await world.telegram.expect("ended its turn")
    await world.thread("later")
    await world.stop()
    world.clock.skipped = -5  # a message's date is only good to a second
    await world.telegram.command("renew t1")
    world.clock.skipped = 0

    assert "is kept as" in (await call(restore, file))[1]
    await world.start_bot()

    await world.telegram.expect("before the bot's state was restored")
    await world.telegram.expect("Repeat:", "ended its turn", "another list")
    refused = await world.ask("continue", "t1", "user_request", "other-0001")
    assert refused["error"]["details"]["causes"] == {"authorization": "expired"}
    assert (await world.ask("renew", "t1"))["ok"]
    again = await world.ask("continue", "t1", "user_request", "again-0001")
    assert again["error"]["code"] == "IDEMPOTENCY_CONFLICT"
    assert "t2" not in [thread["handle"] for thread in (await world.ask("status"))["threads"]]
    await world.advance(hours=-1)
    await world.telegram.command("status")
    await world.telegram.expect("watched")


async def test_turns_and_threads_from_before_a_restore_bring_no_grant(world, call):
    await world.start()
    known, file = await world.thread(), world.root / "backup.db"
    await call(backup, file)
    unknown = await world.thread("later")
    for thread in (known, unknown):
        await thread.work()
    await world.stop()

    await call(restore, file)
    await world.start_bot()

    for thread in (known, unknown):  # each may have had this very steer from the watchdog
        await thread.expect_status(taskId=thread.turn)
        refused = await world.ask("steer", thread.handle, "user_request", "nudge-0001")
        assert refused["error"]["details"]["causes"] == {"authorization": "expired"}
    await known.interrupt()
    await known.work()
    assert (await world.ask("abort", known.handle, "user_request", "stop-0001"))["ok"]


async def test_a_restore_starts_and_promotes_no_task_by_itself(world, call):
    night, file = Night(world), world.root / "backup.db"
    await night.start()
    await night.verified(writes("a.txt"))
    # The backup catches one task on its way to the base, and one on its way to a thread.
    caught_up = world.daemon.bot.links["gateway:local"].ready
    engine = world.daemon.bot.engine
    caught_up.clear()
    with engine.step(engine.watches["t1"]) as step:
        tasks.promote(step, Command(Verb.PROMOTE), SUPERVISOR)
    await night.add(writes("b.txt"))
    assert "worktrees of 1 open task are not in it" in (await call(backup, file))[1]
    caught_up.set()
    await night.expect("q1", state="promoted")
    await world.telegram.expect("q2", "is verified")
    await night.add("@hang")
    await world.stop()

    said = (await call(restore, file))[1]
    await world.start_bot()

    assert "`reopen` it: q2." in said and "again: q1." in said and "was lost: q1." in said
    held = await world.telegram.expect("q2", "restored from a backup")
    await night.expect("q1", promoting=False)
    await world.ask("renew", "q1")
    assert "worktree is gone" in (await world.ask("promote", "q1"))["error"]["message"]
    assert len(night.log()) == 2
    await night.expect("q2", state="failed", handle=None)
    await held.press("Try again")
    await world.telegram.expect("q2", "is verified")
    assert await night.add("@hang") == "q4"
    await night.expect("q4", state="running")
    world.telegram.take_all()


async def test_what_is_no_backup_changes_nothing_and_a_backup_is_no_state(world, call):
    world.configure()
    file, state = world.root / "backup.db", world.state_dir / "state.db"
    assert "no state" in (await call(backup, file))[1]
    await world.ask("log")
    assert "folder exists" in (await call(backup, world.root / "absent" / "backup.db"))[1]
    assert "no file to read" in (await call(restore, file))[1]
    await call(backup, file)
    whole, before = file.read_bytes(), state.read_bytes()

    for data in (b"", b"[telegram]", whole[: len(whole) // 2]):
        file.write_bytes(data)
        code, said = await call(restore, file)
        assert (code, "not a whole backup" in said, state.read_bytes()) == (1, True, before)

    state.write_bytes(whole)
    assert "threadwarden restore" in (await world.cli("log")).err
    file.write_bytes(whole)
    state.write_bytes(b"what a failing disk has left")
    assert (await call(restore, file))[0] == 0
    assert (await world.ask("log"))["entries"] == []


async def test_a_session_whose_id_has_no_date_brings_no_grant_after_a_restore(world, call):
    world.configure()
    await world.ask("log")
    await call(backup, world.root / "backup.db")
    await call(restore, world.root / "backup.db")
    await world.start_bot(attached=False)
    engine = world.daemon.bot.engine

    def is_granted(session):
        watch = engine.create("gateway:local", Source.CLAUDE_CODE, session, str(world.project))
        return gates.grant_problem(engine.peek(watch), Action.ANSWER) is None

    assert not is_granted(str(uuid4()))
    world.clock.skipped += 25 * 3600  # by when any grant of the replaced state has run out
    assert is_granted(str(uuid4()))


@only_on("lark")
async def test_a_page_that_the_backup_caught_in_mid_send_is_marked(world, chat, call):
    await start_bot(world, chat)
    await chat.fake.fault("hang", seconds=600)
    await Caller(world).stop()
    await chat.expect("ended its turn")
    assert (await call(backup, file := world.root / "backup.db"))[0] == 0
    await world.stop()

    assert (await call(restore, file))[0] == 0
    await restart_bot(world)

    assert (await chat.expect("ended its turn")).has("Repeat:")
