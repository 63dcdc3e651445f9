from contextlib import AsyncExitStack
from functools import partial

import pytest

from harness.hooked import with_hooks


@pytest.fixture
async def program_of(world):
    async with AsyncExitStack() as stack:
        yield partial(with_hooks, world, stack)
        await world.expect_silence()
        await world.stop()  # first, or it would tell of the agents' end
