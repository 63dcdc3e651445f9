"""Health, metrics and the dead man."""

import json
import logging
import subprocess
import sys

from aiohttp import web
from aiohttp.test_utils import RawTestServer
from prometheus_client.parser import text_string_to_metric_families

from harness.board import ANY_PORT, command
from harness.waiting import eventually


async def test_health_and_metrics_follow_an_outage_of_the_chat(world, board):
    await world.start(web=ANY_PORT, allow={})
    await board.sign_in()
    assert (await board.get("/metrics", Authorization=f"Bearer {board.token}"))[0] == 401
    scraper = f"Bearer {(await command(world, '--metrics-token'))['token']}"

    async def metrics():
        _, text, _ = await board.get("/metrics", Authorization=scraper)
        assert "private" not in text
        return {
            " ".join(
                [sample.name.removeprefix("threadwarden_"), *sample.labels.values()]
            ): sample.value
            for family in text_string_to_metric_families(text)
            for sample in family.samples
        }

    async def health_is(status, *reasons):
        got, text, _ = await board.get("/healthz")
        return (got, json.loads(text)["reasons"]) == (status, list(reasons))

    assert await health_is(200)
    thread = await world.thread("private title")
    await world.telegram.fake.outage()
    await thread.prompt("@escalate touch private")
    await thread.expect_state("attention")
    await eventually(lambda: health_is(503, "telegram:unreachable"))
    await world.ask("abort", "t1", "explicit_abort", "abort-0001")
    during = await metrics()
    assert (during["outbox_depth telegram"], during["healthy"]) == (1, 0)
    assert (during["threads attention"], during["hosts_up"]) == (1, 1)

    world.clock.skipped += 400
    assert await health_is(503, "telegram:unreachable", "telegram:stuck")
    await world.telegram.fake.outage(False)
    await world.telegram.expect("needs your approval")
    await eventually(lambda: health_is(200))
    await world.settle()
    after = await metrics()
    assert (
        after["gate_refusals_total authorization"] == 1 and not after["gate_refusals_total lease"]
    )
    assert after["page_delay_seconds_count telegram"] == 1
    assert after["page_delay_seconds_sum telegram"] >= 400
    assert after["outbox_depth telegram"] == 0


async def test_the_dead_man_is_pinged_only_while_healthy(world, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "threadwarden")
    pings = []

    async def monitor(request):
        pings.append(request.path)
        return web.Response(status=500 if len(pings) == 1 else 200)

    async with RawTestServer(monitor) as server:
        monkeypatch.setenv("DEADMAN_URL", str(server.make_url("/planted-7731")))
        world.configure(deadman={"every": "1s"})
        await world.start_bot(attached=False)
        await eventually(lambda: "pinged again" in caplog.text)
        await world.telegram.fake.outage()
        await eventually(lambda: "not being pinged: telegram:unreachable" in caplog.text)
        pings.clear()
        await world.settle()
        assert pings == []
        await world.telegram.fake.outage(False)
        await eventually(lambda: "/planted-7731" in pings)
        await world.stop()
    assert "HTTP 500" in caplog.text and "planted" not in caplog.text


def test_the_core_loads_none_of_it():
    script = "import sys, threadwarden.bot.daemon.run; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"threadwarden.bot.frontends.web", "prometheus_client", "aiohttp.web"}.isdisjoint(loaded)
    assert {"threadwarden.adapters.verifiers.runner", "psutil"}.isdisjoint(loaded)
