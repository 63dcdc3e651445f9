import json
import signal
import stat

import pytest

from threadwarden.adapters.fleet.connection import BrokerDown
from threadwarden.bot.config.files import ConfigError
from threadwarden.bot.config.load import load_config, parse_config
from threadwarden.bot.config.secrets import Secrets
from threadwarden.bot.daemon import wiring
from threadwarden.bot.setup import fleet_checks
from threadwarden.bot.setup.nodes import setup

from harness.waiting import eventually


async def test_one_command_sets_up_the_server_and_can_be_repeated(world):
    world.configure()
    before = world.config_file.read_text()

    result = await world.cli("nodes", "setup", "--url", "nats.example.org", "Laptop")

    folder = world.config_file.with_name("fleet")
    assert result.code == 0 and f"nats-server -c {folder}/nats.conf" in result.out
    config = load_config(str(world.config_file))
    assert config.text.startswith(before) and config.file.fleet.url == "tls://nats.example.org:4222"
    node = load_config(str(folder / "nodes" / "laptop" / "config.toml")).file.node
    assert not (node.catalog or node.watch or node.excerpts or node.writes)
    files = [file for file in folder.rglob("*") if file.is_file()]
    assert {stat.S_IMODE(file.stat().st_mode) for file in files} == {0o600}
    key = (folder / "nodes" / "laptop" / ".env").read_text()
    assert key.strip().partition("=")[2] not in result.out + (folder / "nats.conf").read_text()

    assert setup(config, ["laptop", "server"]) == 0
    assert (folder / "nodes" / "laptop" / ".env").read_text() == key
    users = json.loads((folder / "nats.conf").read_text())["authorization"]["users"]
    assert [user["user"] for user in users] == ["gateway", "node-laptop", "node-server"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["laptop"], "address is needed"),
        (["--url", "http://x"], "as in tls://"),
        (["--url=tls://a:b@x"], "no user or password"),
        (["--url", "x", "my.laptop"], "letters, digits"),
        (["--url", "x", "--force"], "No such option"),
    ],
)
def test_wrong_arguments_are_named_and_nothing_is_written(tmp_path, run_cli, words, message):
    result = run_cli("nodes", "setup", *words)

    assert (result.code, message in result.err) == (2, True)
    assert list(tmp_path.iterdir()) == []


def test_writes_without_watching_is_refused(tmp_path):
    with pytest.raises(ConfigError, match="set watch = true"):
        parse_config(tmp_path / "config.toml", '[node]\nid = "a"\nurl = "x"\nwrites = true')


async def test_a_revoked_key_is_locked_out_even_if_its_name_is_enrolled_again(world, fleet):
    await fleet.start("laptop")
    stolen = fleet.connect_as("laptop")
    await world.ask("nodes", "revoke", "laptop")

    fleet.enrol("laptop")
    fleet.broker.send_signal(signal.SIGHUP)
    await eventually(lambda: "Reloaded server" in (world.root / "nats.log").read_text())

    with pytest.raises(BrokerDown, match="broker_password"):
        await stolen.__aenter__()
    await fleet.node("laptop", "watch")


async def test_doctor_names_what_a_gateway_and_a_node_lack(world, fleet):
    await fleet.start("laptop", "server")
    node = fleet.bare_node("laptop")

    async def lines(of):
        config = load_config(str(of.config_file))
        findings = await fleet_checks.check(config, Secrets(config.env_file))
        return "\n".join(f"{it.level} {it.text}" for it in findings)

    assert "warn the gateway has never answered" in await lines(node)
    await fleet.approve(node, "laptop")
    assert "ok approved: laptop.\nwarn never heard: server." in await lines(world)
    assert "ok laptop is approved for catalog" in await lines(node)

    node.config_file.with_name(".env").write_text("THREADWARDEN_NODE_KEY=mistyped\n")
    report = (await world.cli("--config", str(node.config_file), "doctor")).out
    assert "fail  node" in report and "refused this machine's key" in report
    assert "Start `threadwarden node`" in report and "chats" not in report

    with pytest.raises(ConfigError, match="Start it with `threadwarden node`"):
        await wiring.running(load_config(str(node.config_file))).__aenter__()
