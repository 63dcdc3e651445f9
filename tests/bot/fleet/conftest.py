import os

import pytest

from harness.fleet import NATS_SERVER, Fleet


@pytest.fixture
async def fleet(world, codex_databases):
    if not NATS_SERVER and not os.environ.get("CI"):
        pytest.skip("nats-server is not installed")
    assert NATS_SERVER, "CI needs nats-server"
    fleet = Fleet(world, NATS_SERVER, codex_databases)
    try:
        yield fleet
        await world.expect_silence()
        for node in fleet.nodes:
            await node.expect_silence()
            assert "Traceback" not in node.log()
    finally:
        await fleet.close()
