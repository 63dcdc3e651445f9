"""Records a state for `tests/states`. After adding a migration, run:

pytest tests/bot/fleet/record_state.py
"""

import sqlite3
from contextlib import closing

from harness import STATES
from harness.fleet import ALL
from harness.shop import DONE, FIX, make_shop
from harness.waiting import eventually
from harness.world import EVERYTHING


async def test_record(world, fleet, monkeypatch):
    monkeypatch.setenv("LOGNAME", "operator")
    (docs := world.root / "code" / "docs").mkdir()
    make_shop(world.project)
    world.add_skill()
    world.codex.configure(sandbox="workspace-write")
    await world.start_codex()
    grant, contract = EVERYTHING | {"delta": 3}, {"verify": ["grep sum cart.py"], "sandbox": False}
    rules = [{"cwd": world.project, "contract": contract}, {"cwd": docs}]
    await fleet.start("laptop", watch=[rule | {"allow": grant} for rule in rules])
    chat = world.telegram

    done = await world.thread("fix-cart")

    async def has_baseline():
        return (await done.status())["worktree"]

    await eventually(has_baseline)
    await done.run(f"{FIX} ;; {DONE}")
    await chat.expect("is verified")

    asking = await world.thread("release", docs)
    await asking.prompt("@escalate git push --force ;; @escalate git push origin release")
    await (await chat.expect("git push --force")).press("Deny")
    await chat.expect("git push origin release")

    await (await world.thread("rewrite", docs)).work()
    assert (await world.ask("handoff", "t3", "careful-tests"))["ok"]
    await chat.expect("careful-tests")
    await (await world.thread("ports", docs)).work()
    world.model.react("[Threadwarden", "@hang")
    assert (await world.ask("delta", "t4", "amends", "port", "81", "--key", "port-0001"))["ok"]
    await world.expect_write("port")

    node = await fleet.node("laptop", *ALL)
    await chat.fake.fault("500", "sendMessage", times=1000)
    await (await node.thread("deploy")).prompt("@escalate make deploy")
    await eventually(lambda: world.daemon.bot.pager.workers["telegram"].problem)
    await world.stop()

    with closing(sqlite3.connect(world.state_dir / "state.db")) as db:
        (version,) = db.execute("PRAGMA user_version").fetchone()
        dump = "\n".join([*db.iterdump(), f"PRAGMA user_version = {version};\n"])
    for path, neutral in (
        (node.project, "/srv/site"),
        (world.root / "code", "/srv"),
        (world.root, "/srv"),
    ):
        dump = dump.replace(str(path), neutral)
    with (STATES / f"version-{version}.sql").open("x") as file:  # a recorded one is never changed
        file.write(dump)
