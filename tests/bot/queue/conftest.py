import pytest

from harness.queue import Night


@pytest.fixture
def night(world):
    return Night(world)
