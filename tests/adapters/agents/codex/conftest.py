import pytest

from harness.codex_schema import Protocol
from harness.wiretap import Wiretap
from harness.world import CODEX


@pytest.fixture(scope="session")
def protocol(tmp_path_factory):
    return Protocol(CODEX, tmp_path_factory.mktemp("schema"))


@pytest.fixture(autouse=True)
async def wiretap(protocol):
    """Automatic, so that it outlives the world and the bot sees no outage at the end."""
    async with Wiretap() as wiretap:
        yield wiretap
    assert wiretap.overreach == []
    assert protocol.faults(wiretap.sent, wiretap.replies) == []


@pytest.fixture
def tap(world, wiretap):
    """The test fails on any method or parameter that the bot has no business sending."""
    wiretap.world = world
    yield wiretap
    assert wiretap.sent
