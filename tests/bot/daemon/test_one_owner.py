"""The lease, stopping, and who may call the daemon."""

import asyncio
import shlex
import signal
import sys

from harness.waiting import eventually
from harness.world import PROGRAM


async def test_a_second_run_names_the_holder_and_exits(world):
    await world.start(process=True)

    second = await world.cli("run")

    assert second.code == 1
    assert f"process {world.process.pid}" in second.err
    assert (await world.ask("status"))["connected"]


async def test_sigterm_stops_cleanly_and_kill_frees_the_lease(world):
    await world.start(world.telegram, world.slack, process=True)
    await world.thread()
    assert await world.stop(signal.SIGTERM) == 0
    assert "WARNING" not in world.log()

    await world.start_bot(process=True)
    await world.kill()
    stopped = (await world.cli("status", "--json")).json
    assert (stopped["connected"], stopped["threads"][0]["handle"]) == (False, "t1")
    assert "not running" in (await world.cli("status")).out

    await world.start_bot(process=True)


async def test_a_daemon_whose_lease_is_removed_writes_nothing_and_stops(world):
    await world.start(process=True)
    await (await world.thread()).work()

    (world.state_dir / "lease.lock").unlink()

    refused = await world.ask("steer", "t1", "user_request", "nudge-0001")
    assert "lease" in refused["error"]["details"]["missing"]
    assert await asyncio.wait_for(world.process.wait(), 30) == 1


async def test_the_state_is_private_and_its_folder_may_be_deep(world):
    world.state_dir = world.root / ("deep" * 30) / "state"
    await world.start()

    assert (await world.cli("status", "--json")).json["connected"]
    assert world.state_dir.stat().st_mode & 0o777 == 0o700
    assert {path.stat().st_mode & 0o777 for path in world.state_dir.glob("state.db*")} == {0o600}


async def test_a_sandboxed_agent_can_neither_approve_nor_change_its_grant(world):
    sandbox = "[sandbox_workspace_write]\nnetwork_access = true\nexclude_slash_tmp = true"
    world.codex.configure(sandbox="workspace-write", tail=sandbox)
    await world.start()
    waiting, agent = await world.thread("waiting"), await world.thread("agent")
    await waiting.prompt("@escalate touch approved.txt")
    await world.telegram.expect("needs your approval")
    config = world.config_file.read_text()
    (agent.cwd / "call.py").write_text(
        "import json, pathlib, socket, sys\n"
        "request = pathlib.Path('request').absolute()\n"
        "request.write_text(json.dumps(['answer', 't1', 'approve']))\n"
        "link = socket.socket(socket.AF_UNIX)\n"
        "link.connect(sys.argv[1])\n"
        "link.sendall(f'{request}\\n'.encode())\n"
        "print('socket replied', link.recv(1000))\n"
    )
    tries = [
        [PROGRAM, "--config", world.config_file, "answer", "t1", "approve"],
        [sys.executable, "call.py", (world.state_dir / "control.sock").resolve()],
        ["truncate", "-s0", world.config_file, world.state_dir / "state.db"],
    ]
    script = "\n".join(shlex.join(map(str, words)) for words in tries)
    (agent.cwd / "try.sh").write_text(script)

    await agent.run("@run sh try.sh > out.txt 2>&1")

    output = await eventually((agent.cwd / "out.txt").read_text)
    assert "sandboxed agent cannot" in output
    assert "socket replied b''" in output
    assert world.config_file.read_text() == config
    await waiting.expect_state("attention")
    await world.telegram.expect("agent ended its turn")
