"""`service`, against a script in the place of `systemctl` and `launchctl`."""

import asyncio
import plistlib
import sys

import pytest

from threadwarden.bot.cli import main
from threadwarden.bot.daemon.log_file import LARGEST

from harness import hooked
from harness.waiting import eventually

ODD = 'my "files" 100%h $HOME \\ é'
MANAGER = """#!/bin/sh
echo "$*" >> "$HOME/calls"
case "$*" in
  *enable\\ *|bootstrap*) [ -e "$HOME/broken" ] && { echo "No medium found"; exit 1; }
    touch "$HOME/up"; rmdir "$HOME/state"; ln -s "$HOME/../state" "$HOME/state";;
  *disable*|bootout*) rm "$HOME/up" "$HOME/state";;
  *show*|print*) [ -e "$HOME/up" ] && echo "ActiveState=active state = running";;
esac
true
"""


@pytest.fixture
def home(tmp_path, monkeypatch):
    home = tmp_path / ODD
    (home / "bin").mkdir(parents=True)
    for name in ("systemctl", "launchctl"):
        (home / "bin" / name).write_text(MANAGER)
        (home / "bin" / name).chmod(0o755)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home / ".config"))
    monkeypatch.setenv("CODEX_HOME", str(home / "codex"))
    monkeypatch.setenv("PATH", f"{home / 'bin'}:.:/usr/bin:/bin")
    monkeypatch.setenv("TELEGRAM_BOT_TOKEN", "123:exported-only")
    monkeypatch.setenv("THREADWARDEN_CONFIG", str(home / "config.toml"))
    (home / "config.toml").write_text('state_dir = "state"\n[telegram]\nchat_id = 1\n')
    return home


@pytest.fixture
def run(capsys, monkeypatch):
    def run(*words):
        monkeypatch.setattr(sys, "argv", ["threadwarden", "service", *words])
        return main(), "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize("platform", ["linux", "darwin"])
async def test_installing_is_repeatable_and_leaves_other_files_alone(
    world, home, run, monkeypatch, platform
):
    # "Starting" links the service's state folder to that of a bot which is running.
    with monkeypatch.context() as plain:
        plain.delenv("TELEGRAM_BOT_TOKEN")
        await hooked.start_bot(world)
    monkeypatch.setattr(sys, "platform", platform)

    async def call(*words):
        return await asyncio.to_thread(run, *words)

    (home / "broken").touch()
    code, said = await call("install")
    assert (code, "No medium found" in said, "From a login session" in said) == (1, True, True)
    (home / "broken").unlink()

    code, said = await call("install")
    assert (code, "lacks TELEGRAM_BOT_TOKEN" in said) == (0, True), said
    assert ("enable-linger" in said) == (platform == "linux")
    (file,) = [*home.rglob("threadwarden.service"), *home.rglob("*.plist")]
    assert "exported-only" not in file.read_text()
    (home / "calls").unlink()
    assert [(await call(verb))[0] for verb in ("install", "status")] == [0, 0]
    assert all(" show " in f" {c}" or "print" in c for c in (home / "calls").open())

    verbs = ("uninstall", "uninstall", "status")
    assert [(await call(verb))[0] for verb in verbs] == [0, 0, 1]
    assert not file.exists()
    file.write_text("mine")
    assert [(await call(verb))[0] for verb in ("install", "uninstall")] == [1, 1]
    assert file.read_text() == "mine"


def test_a_unit_keeps_odd_paths_whole(home, run, monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setenv("https_proxy", "http://127.0.0.1:3128")
    monkeypatch.setenv("ALL_PROXY", "http://me:hunter2@127.0.0.1")
    unit = run("print")[1]

    assert 'Environment="https_proxy=http://127.0.0.1:3128"' in unit and "hunter2" not in unit
    escaped = f'{home.parent}/my \\"files\\" 100%%h $HOME \\\\ é'
    assert f'"--config" "{escaped}/config.toml" "run"\n' in unit
    assert f'Environment="PATH={escaped}/bin:/usr/bin:/bin"\n' in unit
    assert f'Environment="CODEX_HOME={escaped}/codex"\n' in unit
    assert 'ExecStart=:"/' in unit and "RestartPreventExitStatus=2" in unit
    assert not (home / "calls").exists()

    monkeypatch.setenv("CODEX_HOME", "/a\nExecStartPre=/bin/false")
    code, said = run("print")
    assert (code, "one line" in said) == (2, True)


def test_a_launchd_agent_starts_a_node(home, run, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    (home / "config.toml").write_text('[node]\nid = "laptop"\nurl = "tls://127.0.0.1"\n')

    agent = plistlib.loads(run("print")[1].encode())

    assert agent["ProgramArguments"][1:] == ["--config", str(home / "config.toml"), "node"]
    assert agent["EnvironmentVariables"]["CODEX_HOME"] == str(home / "codex")


async def test_launchds_log_is_kept_short_at_a_start_and_while_running(world):
    world.log_file = world.root / "service.log"
    older = world.root / "service.log.1"
    world.log_file.write_text("a" * 2 * LARGEST + "before")

    await world.start(process=True)

    assert world.log_file.stat().st_size < 1000 and "Running" in world.log()
    assert (older.stat().st_size, older.read_text()[-6:]) == (LARGEST, "before")
    with world.log_file.open("a") as log:
        log.write("b" * LARGEST + "meanwhile")
    await eventually(lambda: "meanwhile" in older.read_text())
    await world.stop()
    assert world.log_file.stat().st_size < 1000 and "Stopped" in world.log()
