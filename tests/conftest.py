import asyncio
import compileall
import gc
import logging
import os
import shutil
import signal
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from py_compile import PycInvalidationMode

import certifi
import pytest

from threadwarden.bot.cli import main
from threadwarden.bot.engine import links

gc.set_threshold(20_000)  # nothing here is short of memory
pytest.register_assert_rewrite("harness")

from harness import warm_pytest  # noqa: E402
from harness.codex import ScriptedCodex  # noqa: E402
from harness.waiting import PATIENCE  # noqa: E402
from harness.world import CODEX, Result, World  # noqa: E402
from standins.responses_api import ScriptedModel  # noqa: E402


def pytest_sessionstart(session):
    """Under PYTHONDONTWRITEBYTECODE, each start of the program would compile it anew."""
    if not hasattr(session.config, "workerinput"):
        for folder in ("adapters", "bot", "supervisor", "templates"):
            compileall.compile_dir(
                session.config.rootpath / folder,
                quiet=2,
                invalidation_mode=PycInvalidationMode.CHECKED_HASH,
            )


def pytest_configure():
    """A shell's background job ignores Ctrl-C, and so would each program that a test starts."""
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, lambda *_: None)  # unlike that, a handler is not inherited


def pytest_collection_finish():
    gc.freeze()  # what is loaded by now stays, so the collector need not walk it again and again


@pytest.fixture(scope="session")
def one_certificate(tmp_path_factory):
    """No test speaks TLS, yet every HTTP client parses all the roots that it is given."""
    end = "-----END CERTIFICATE-----\n"
    file = tmp_path_factory.mktemp("roots") / "root.pem"
    file.write_text(Path(certifi.where()).read_text().partition(end)[0] + end)
    return file


@pytest.fixture(scope="session", autouse=True)
def warm_checks():
    with warm_pytest.serving():
        yield


@pytest.fixture(autouse=True)
def own_environment(monkeypatch, tmp_path, one_certificate):
    """No test reads the developer's config, tokens or Codex, or goes through their proxy."""
    for name in list(os.environ):
        if (
            name.startswith(("TELEGRAM_", "SLACK_", "LARK_", "CLAUDE", "THREADWARDEN_CONFIG"))
            or "proxy" in name.lower()
        ):
            monkeypatch.delenv(name)
    logging.getLogger("threadwarden").setLevel(logging.NOTSET)  # a command may have set it
    monkeypatch.setenv("PATH", str(CODEX.parent), prepend=os.pathsep)
    monkeypatch.setenv("SSL_CERT_FILE", str(one_certificate))
    monkeypatch.setenv("SSL_CERT_DIR", str(one_certificate.parent))
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
    monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", f"unix:path={tmp_path}/no-bus")
    monkeypatch.delenv("INVOCATION_ID", raising=False)  # it says that systemd runs the bot
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "codex"))
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "claude"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "xdg-config"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "xdg-state"))


@pytest.fixture(scope="session")
def codex_databases(tmp_path_factory):
    """As Codex's first start leaves them, so that not every test waits for its migrations."""

    async def start_once(codex):
        try:
            await codex.start()
        finally:
            await codex.kill()

    home = tmp_path_factory.mktemp("codex")
    with ScriptedModel() as model, asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        runner.run(start_once(ScriptedCodex(CODEX, home, model)))
    files = list(home.glob("*.sqlite"))
    for file in files:
        with closing(sqlite3.connect(file)) as db:
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return files


@pytest.fixture
async def world(tmp_path, caplog, codex_databases):
    async with World(tmp_path, codex_databases) as world:
        yield world
        await world.expect_silence()
    crashes = [r for r in caplog.get_records("call") if r.exc_info and r.levelno >= logging.ERROR]
    assert [record.getMessage() for record in crashes] == []
    assert "Traceback" not in world.log()


@pytest.fixture
def patient_receipts(monkeypatch):
    """For a test that wants the proof of delivery in a command's own reply, however slow."""
    monkeypatch.setattr(links, "PROOF_WAIT", PATIENCE)


@pytest.fixture(params=["telegram", "slack", "lark"])
async def chat(request, world):
    return await world.chat(request.param)


@pytest.fixture
async def lark(world):
    return await world.chat("lark")


@pytest.fixture
def tmux():
    path = shutil.which("tmux")
    if not path and not os.environ.get("CI"):
        pytest.skip("tmux is not installed")
    assert path, "CI needs tmux"
    return path


@pytest.fixture
def run_cli(monkeypatch, capsys):
    """The program, run in this process."""

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["threadwarden", *words])
        return Result(main(), *capsys.readouterr())

    return run
