import os
import shutil

import pytest

from harness.fleet import Fleet


@pytest.fixture
async def fleet(world, codex_databases):
    server = shutil.which("nats-server", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    if not server and not os.environ.get("CI"):
        pytest.skip("nats-server is not installed")
    assert server, "CI needs nats-server"
    fleet = Fleet(world, server, codex_databases)
    try:
        yield fleet
        await world.expect_silence()
        for node in fleet.nodes:
            await node.expect_silence()
            assert "Traceback" not in node.log()
    finally:
        await fleet.close()
