"""Hosts that fail or misbehave, and queries that make no sense."""

import asyncio
import json
from dataclasses import dataclass

import pytest

from threadwarden.adapters.catalog.records import Page
from threadwarden.bot.config.files import ConfigError
from threadwarden.bot.config.load import parse_config

from harness.waiting import eventually
from harness.world import PROGRAM

FAULTS = ("crash", "error", "no-page", "bad-row", "bad-cursor", "too-many", "flood", "endless")


async def test_each_fails_alone_and_leaves_no_process(world, bad, caplog):
    absent = [
        {"id": "missing", "command": world.root / "missing"},
        {"id": "down", "url": f"unix://{world.root}/down", "auth_token_env": "UNSET_TOKEN"},
    ]
    world.configure(endpoints=[bad("hostile") | {"id": "local"}, *map(bad, FAULTS), *absent])
    result = await world.ask("sessions", "--limit=1")
    good, *failed = result["hosts"]
    assert [host["endpointId"] for host in failed] == [*FAULTS, "missing", "down"]
    for host in failed:
        assert (host["connected"], host["sessions"]) == (False, [])
        assert host["error"] == failed[0]["error"]
    (session,) = good["sessions"]
    assert len(session["name"]) == 500 and "token=[redacted]" in session["name"]
    assert (session["source"], session["gitBranch"]) == ("subAgent", "[redacted]")
    assert session["activeFlags"] == ["f" * 128] * 16
    assert "PLANTED" not in json.dumps(result) and caplog.text == ""
    await bad.expect_gone()


async def test_a_hostile_title_stays_text_and_what_is_redacted_cannot_be_searched(world, bad):
    world.configure(endpoints=[bad("hostile") | {"id": "local"}])
    out = (await world.cli("sessions", "--limit=1")).out
    assert r"\x1b[2J<!channel> <b>& \u202e" in out and out.replace("\n", "").isprintable()
    (host,) = (await world.ask("sessions", "--search=hunter2"))["hosts"]
    assert host["sessions"] == [] and host["nextCursor"]


async def test_a_query_that_is_ended_takes_its_servers_along(world, bad):
    world.configure(endpoints=[bad("slow") | {"id": "local"}])
    program = await asyncio.create_subprocess_exec(PROGRAM, "sessions", env=world.env)
    await eventually(lambda: bad.started, lambda: "the slow host")
    program.terminate()
    assert await program.wait() == 130
    await bad.expect_gone()


@dataclass
class Node:
    own_id: str
    kind = "node"
    label = "A node"

    @property
    def host_id(self):
        return f"node:{self.own_id}"

    async def list(self, query):
        return Page.model_validate({"sessions": [{"threadId": "a", "name": "&" * 99}]})


async def test_the_daemon_reuses_a_server_ends_a_slow_one_and_asks_100_hosts(world, bad):
    world.configure(endpoints=[bad("hostile") | {"id": "local"}, bad("slow")])
    await world.start_bot(attached=False)
    catalog = world.daemon.bot.catalog
    for _ in range(2):
        await world.ask("sessions", "--host=gateway:local")
    kept = bad.started
    assert len(kept) == 2

    catalog.deadline = 0.5
    catalog.sources.append(lambda: [Node(str(number)) for number in range(100)])
    result = await world.ask("sessions")
    assert [host["hostId"] for host in result["hosts"] if "error" in host] == ["gateway:slow"]
    assert (len(result["hosts"]), result["omittedHosts"]) == (100, ["node:98", "node:99"])
    assert (await world.ask("sessions", "--host=node:99"))["hosts"][0]["nodeId"] == "99"
    await eventually(lambda: bad.alive() == kept, bad.alive)

    await world.telegram.command("sessions")
    await world.telegram.expect("node:0", "more hosts not shown", "/sessions --host ID")
    await world.stop()
    await bad.expect_gone()


async def test_bad_queries_are_refused_by_name(world):
    world.configure()
    for flags, words in {
        "--limit 0": "from 1 to 100",
        "--limit=101": "from 1 to 100",
        "--limit many": "from 1 to 100",
        "--limit": "Usage",
        "--search --archived": "Usage",
        "--limit 1 --limit 2": "does not belong",
        "--all": "does not belong",
        "t7": "does not belong",
        "--cursor abc": "Name that host",
        "--host local": "gateway:local",
        "--host gateway:local --cursor é": "damaged",
        f"--host gateway:local --cursor {'a' * 4097}": "4,096",
        f"--search {'a' * 501}": "500",
    }.items():
        error = (await world.ask("sessions", *flags.split()))["error"]
        assert error["code"] == "INVALID_ARGUMENT" and words in error["message"], flags
    assert (await world.cli("sessions", "--host", "node:nobody")).code == 2


def test_an_endpoint_has_one_transport(tmp_path):
    for keys, words in {
        "": "either `url` or `command`",
        'url = "unix://", command = "a",': "not both",
        'url = "unix://", args = [],': "`args` does not go with `url`",
        'command = "a", transport = "websocket",': 'transport = "stdio-proxy"',
    }.items():
        with pytest.raises(ConfigError, match=words):
            parse_config(tmp_path / "config.toml", f'endpoints = [{{{keys} id = "a"}}]')
