import pytest
from codex.wiretap import Wiretap


@pytest.fixture(autouse=True)
async def wiretap():
    """Automatic, so that it outlives the world and the bot sees no outage at the end."""
    async with Wiretap() as wiretap:
        yield wiretap
    assert wiretap.overreach == []


@pytest.fixture
def tap(world, wiretap):
    """The test fails on any method or parameter that the bot has no business sending."""
    wiretap.world = world
    yield wiretap
    assert wiretap.sent
