"""Tokens in a real keyring."""

import signal
import subprocess
import sys

import pytest

from threadwarden.adapters import os_keyring
from threadwarden.adapters.verifiers import sandbox
from threadwarden.bot.config.files import ConfigError
from threadwarden.bot.config.load import load_config
from threadwarden.bot.config.secrets import Secrets, keyring_service
from threadwarden.bot.setup import tokens
from threadwarden.bot.setup.service import launch_for

from harness.world import CODEX

NAME = "TELEGRAM_BOT_TOKEN"


def files_with(folder, text):
    files = (file for file in folder.rglob("*") if file.is_file())
    return [file.name for file in files if text.encode() in file.read_bytes()]


async def test_init_leaves_no_token_in_a_file_and_a_service_waits_for_the_keyring(
    world, keyring, piped, monkeypatch
):
    telegram = world.telegram.fake
    world.configure()
    init = await piped("init")
    await init.answer("Replace it?", "y\ntelegram")
    await init.answer("is already stored", "")
    await init.expect("Waiting for a new message")
    await telegram.say("/start")
    await keyring.start(unlocked=False)
    await init.answer("(user 1001)", "y\nn\n")
    await init.expect("the keyring is locked")
    await keyring.start()
    await init.answer("Or write them to a .env", "")
    await init.expect("Stored the tokens in the OS keyring")
    assert await init.ended() == 0
    assert files_with(world.root, telegram.token) == []

    await keyring.start(unlocked=False)
    refused = await world.cli("run")
    assert (refused.code, "the keyring is locked" in refused.err) == (2, True)

    of_the_service = launch_for(load_config(str(world.config_file))).environment
    monkeypatch.delenv("DBUS_SESSION_BUS_ADDRESS")
    service = await piped("run", INVOCATION_ID="1", **of_the_service)
    await service.expect("keeps trying")
    await keyring.start()
    await service.expect("Running; pages go to telegram")


async def test_doctor_offers_the_move_and_two_configs_keep_their_own_tokens(world, keyring):
    world.configure()
    token, other = world.telegram.fake.token, world.config_file.with_name("other.toml")
    other.write_text("[telegram]\nchat_id = 2\n")
    assert "Run `threadwarden tokens move`" in (await world.cli("doctor")).out
    with pytest.raises(ConfigError, match="a folder of its own"):
        tokens.to_env_file(other, {NAME: "2:other"})

    assert "stays in the .env" in (await world.cli("tokens", "move")).out
    assert Secrets(other).get(NAME) == token
    stored = await world.cli("--config", str(other), "tokens", "set", NAME, stdin="2:other\n")

    assert (stored.code, files_with(world.root, token)) == (0, [])
    assert [Secrets(path).get(NAME) for path in (world.config_file, other)] == [token, "2:other"]
    moved = world.config_file.parent.rename(world.root / "moved")
    with pytest.raises(ConfigError, match=f"tokens set {NAME}"):
        Secrets(moved / "config.toml").get(NAME)


async def test_a_keyring_that_hangs_is_named_and_costs_no_token(
    world, keyring, monkeypatch, run_cli
):
    world.configure()
    keyring.daemon.send_signal(signal.SIGSTOP)
    monkeypatch.setattr(os_keyring, "PATIENCE", 0.5)

    result = run_cli("--config", str(world.config_file), "tokens", "move")

    assert (result.code, "does not answer" in result.err) == (1, True)
    assert Secrets(world.config_file).get(NAME) == world.telegram.fake.token


async def test_only_an_agent_with_its_network_on_can_ask_the_keyring(tmp_path, keyring):
    """What docs/reference/security.md says."""
    service = keyring_service(tmp_path / "config.toml")
    os_keyring.write(service, {NAME: "1:made-up"})
    (work := tmp_path / "work").mkdir()

    def asked(*start):
        command = [*start, sys.executable, "-m", "keyring", "get", service, NAME]
        done = subprocess.run(command, cwd=work, capture_output=True, text=True)
        return "refused" if "PermissionError" in done.stderr else done.stdout

    assert asked(*sandbox.in_sandbox(CODEX, tmp_path / "codex", network=True)) == "refused"
    as_an_agent = [CODEX, "sandbox", "-c", 'sandbox_mode="workspace-write"']
    assert asked(*as_an_agent, "--") == "refused"
    network = ["-c", "sandbox_workspace_write.network_access=true", "--"]
    assert asked(*as_an_agent, *network) == "1:made-up\n"
