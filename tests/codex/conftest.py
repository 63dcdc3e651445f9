import pytest
from codex.wiretap import Wiretap


@pytest.fixture
async def tap(world):
    """Closing it fails on any method or parameter that the bot has no business sending."""
    async with Wiretap(world) as tap:
        yield tap
        await world.settle()
        await world.stop()
    assert tap.sent
    assert tap.overreach == []
