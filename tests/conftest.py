import logging
import os
import shutil

import pytest

pytest.register_assert_rewrite("harness")

from harness.world import World  # noqa: E402


@pytest.fixture(autouse=True)
def own_environment(monkeypatch, tmp_path):
    """No test reads the developer's config, tokens or Codex, or goes through their proxy."""
    for name in list(os.environ):
        if (
            name.startswith(("TELEGRAM_", "SLACK_", "THREADWARDEN_CONFIG"))
            or "proxy" in name.lower()
        ):
            monkeypatch.delenv(name)
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "codex"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "xdg-config"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "xdg-state"))


@pytest.fixture
async def world(tmp_path, caplog):
    async with World(tmp_path) as world:
        yield world
        await world.expect_silence()
    crashes = [r for r in caplog.get_records("call") if r.exc_info and r.levelno >= logging.ERROR]
    assert [record.getMessage() for record in crashes] == []
    assert "Traceback" not in world.log()


@pytest.fixture(params=["telegram", "slack"])
def chat(request, world):
    return getattr(world, request.param)


@pytest.fixture
def tmux():
    path = shutil.which("tmux")
    if not path and not os.environ.get("CI"):
        pytest.skip("tmux is not installed")
    assert path, "CI needs tmux"
    return path
