"""The catalog on real Codex."""

import asyncio
import base64
import hashlib
import json
import shlex
import sqlite3
import subprocess
from contextlib import closing

from harness.world import CODEX

SECRET = "PLANTED-7731"


async def stored(world, name, prompt="Say hello", **params):
    """Codex lists a thread once it has had a turn."""
    owner = world.owner
    thread_id = await owner.start_thread(world.project, name, **params)
    await owner.prompt(thread_id, prompt)
    await owner.wait_for(
        lambda event: (
            event["method"] == "turn/completed" and event["params"]["threadId"] == thread_id
        )
    )
    return thread_id


async def one_host(world, *flags):
    (host,) = (await world.ask("sessions", "--host=gateway:local", *flags))["hosts"]
    return host


async def pages(world, *flags):
    found = [await one_host(world, *flags)]
    while cursor := found[-1].get("nextCursor"):
        found.append(await one_host(world, *flags, "--cursor", cursor))
    return found


def names(*hosts):
    return [session.get("name") for host in hosts for session in host["sessions"]]


async def test_paging_search_and_the_archive(world):
    await world.start(watch=[{"cwd": world.root / "elsewhere"}])
    assert names(await one_host(world)) == []
    titles = [f"{('Fix', 'fix', 'Find')[number % 3]} bug {number}" for number in range(9)]
    ids = await asyncio.gather(*(stored(world, title, "Fix it") for title in titles))

    (state,) = world.codex.home.glob("state*.sqlite")
    with closing(sqlite3.connect(state)) as db, db:  # as if all in one millisecond
        db.execute("UPDATE threads SET updated_at_ms = ?1, recency_at_ms = ?1", [1798213808123])

    paged = await pages(world, "--limit", "2")
    order = names(*paged)
    assert sorted(order) == sorted(titles)
    assert [len(page["sessions"]) for page in paged] == [2, 2, 2, 2, 1]
    back = await one_host(world, "--cursor", paged[2]["backwardsCursor"])
    assert names(back) == order

    matching = await pages(world, "--search=Fix", "--limit=3")
    assert names(*matching) == [title for title in order if "Find" not in title]
    assert len(matching[0]["sessions"]) == 3

    await world.owner.rpc.call("thread/archive", threadId=ids[0])
    (archived,) = (await one_host(world, "--archived"))["sessions"]
    assert (archived["threadId"], archived["archived"]) == (ids[0], True)
    assert sorted(names(await one_host(world))) == sorted(titles[1:])

    cursor = paged[0]["nextCursor"]
    for flags in (
        ["--archived", "--cursor", cursor],
        ["--search=a", "--cursor", cursor],
        ["--cursor", cursor[:-2]],
    ):
        refused = await world.ask("sessions", "--host", "gateway:local", *flags)
        assert "another host, search or archive filter" in refused["error"]["message"]


async def test_with_nothing_running_it_lists_every_kind_of_thread_and_no_secret(world, bad):
    git = ["git", "-C", world.project, "-c", "user.name=a", "-c", "user.email=a@example.invalid"]
    for step in (
        "init -b trunk",
        "commit --allow-empty -m a",
        f"remote add origin file:///{SECRET}",
    ):
        subprocess.run([*git, *step.split()], check=True, capture_output=True)
    commit = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    await world.start_codex()
    await stored(world, "it's titled", f"The password is {SECRET}")
    await stored(world, None, f"The password is {SECRET}")
    run = await asyncio.create_subprocess_exec(
        *(CODEX, "exec", f"Use {SECRET}"),
        cwd=world.project,
        env=world.codex.env,
        stdin=subprocess.DEVNULL,
    )
    assert await run.wait() == 0
    raw = await world.owner.rpc.call("thread/list")
    assert all(SECRET in t["preview"] and SECRET in t["gitInfo"]["originUrl"] for t in raw["data"])
    await world.kill_codex()
    (world.codex.home / "config.toml").write_text("")  # their provider is now not the default one

    world.configure(endpoints=[bad("error")])
    as_json, as_text = (
        await world.cli("sessions", "--json"),
        await world.cli("sessions", "--limit=2"),
    )
    local, failed = as_json.json["hosts"]
    assert names(local) == [None, None, "it's titled"]
    assert local["sessions"][0]["source"] == "exec"
    assert {(s["gitBranch"], s["cwd"]) for s in local["sessions"]} == {
        ("trunk", str(world.project))
    }
    assert failed["error"]["code"] == "APP_SERVER_UNAVAILABLE"
    assert (as_json.code, as_text.code, as_json.err + as_text.err) == (0, 0, "")

    more = shlex.split(as_text.out.partition("More: threadwarden ")[2].splitlines()[0])
    assert names(*(await world.ask(*more))["hosts"]) == ["it's titled"]
    inside = base64.b32decode(more[-1] + "=" * (-len(more[-1]) % 8), casefold=True)
    searched = await one_host(world, "--search", SECRET, "--limit", "1")
    assert searched["sessions"] == [] and "nextCursor" not in searched
    everything = f"{as_json.out} {as_text.out} {inside} {json.dumps(searched)}"
    for private in (SECRET, commit, str(world.codex.home), "rollout"):
        assert private not in everything


async def test_each_endpoint_is_a_host(world):
    await world.start_codex()
    await stored(world, "shared")
    long = "x" * 249
    hashed = f"gateway:sha256:{hashlib.sha256(long.encode()).hexdigest()}"
    (world.root / "link").symlink_to(world.codex.endpoint.socket)
    proxy = {"id": "local", "label": "Lab", "transport": "stdio-proxy", "command": CODEX}
    await world.start(
        watch=[{"cwd": world.root / "elsewhere"}],
        endpoints=[proxy, {"id": long, "url": f"unix://{world.root}/link"}],
    )

    lab, live = (await world.ask("sessions"))["hosts"]
    assert (lab["hostId"], lab["label"], names(lab)) == ("gateway:local", "Lab", ["shared"])
    assert (live["hostId"], live["endpointId"], names(live)) == (hashed, long, ["shared"])
    assert live["sessions"][0]["status"] == "idle"
    assert hashed in [host["hostId"] for host in (await world.ask("status"))["hosts"]]
    assert world.daemon.bot.catalog.local.label == "Lab"
    moved = await world.ask("sessions", "--host", hashed, "--cursor", lab["backwardsCursor"])
    assert "another host" in moved["error"]["message"]
