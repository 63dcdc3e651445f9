"""A gateway, a real NATS server set up by `nodes setup`, and nodes with a real Codex each."""

import asyncio
import contextlib
import io
import os
import shutil
import signal
import socket
import ssl
from contextlib import AsyncExitStack

from threadwarden.adapters.agents.table import LOCAL
from threadwarden.adapters.fleet import keys, subjects
from threadwarden.adapters.fleet.connection import Broker, connected
from threadwarden.bot.config.load import load_config
from threadwarden.bot.daemon import wiring
from threadwarden.bot.setup.nodes import setup

from harness.nodes import BareNode
from harness.waiting import eventually
from harness.world import EVERYTHING, PROGRAM, World, toml

# Debian puts it in /usr/sbin, which is not on every PATH.
NATS_SERVER = shutil.which("nats-server", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
ALL = ("catalog", "watch", "excerpts", "writes")


def reserve_port():
    """A socket that keeps other tests off a TCP port, also while the server is down."""
    holder = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    for port in range(20000, 30000):  # below the range that the kernel hands out
        with contextlib.suppress(OSError), socket.socket() as probe:
            probe.bind(("127.0.0.1", port))
            holder.bind(("127.0.0.1", port))
            break
    return holder


class NodeWorld(World):
    """Its chats are never used."""

    def __init__(self, fleet, name, codex_databases):
        super().__init__(fleet.world.root / name, codex_databases)
        self.fleet, self.name = fleet, name

    def share(self, *consents, rule=None, allow=EVERYTHING, **more):
        bundle = self.fleet.folder / "nodes" / self.name
        shutil.copytree(bundle, self.config_file.parent, dirs_exist_ok=True)
        text = self.config_file.read_text()
        for name in consents:
            text = text.replace(f"{name} = false", f"{name} = true")
        watch = [{"cwd": self.project, "allow": allow} | (rule or {})]
        settings = {"state_dir": self.state_dir, "watch": watch} | more
        head = "".join(f"{key} = {toml(value)}\n" for key, value in settings.items())
        self.config_file.write_text(head + text)

    async def start_node(self, process=False):
        if process:
            with self.log_file.open("ab") as log:
                self.process = await asyncio.create_subprocess_exec(
                    PROGRAM, "node", env=self.env, stdout=log, stderr=log
                )
        else:
            running = wiring.running(
                load_config(str(self.config_file)),
                clock=self.clock,
                endpoints={LOCAL: self.codex.endpoint},
                as_node=True,
            )
            self.daemon = await self._bot.enter_async_context(running)

        async def ready():
            status = await self.ask("status")
            return status["running"] and (status["connected"] or not status["hosts"])

        await eventually(lambda: (self.state_dir / "control.sock").exists(), self.log)
        await eventually(ready, self.log)


class Fleet:
    def __init__(self, world, server, codex_databases=()):
        self.world, self._server, self._codex_databases = world, server, codex_databases
        self.folder = world.config_file.with_name("fleet")
        self.broker, self.nodes, self._stack = None, [], AsyncExitStack()
        self._holder = reserve_port()
        self.port = self._holder.getsockname()[1]
        self.url = f"tls://127.0.0.1:{self.port}"

    async def close(self):
        await self.world.stop()
        await self._stack.aclose()
        await self.kill_broker()
        self._holder.close()

    async def start(self, *names, process=False, silence="1h", **settings):
        table = {"url": self.url, "ca": "fleet/ca.pem", "silence": silence}
        self.world.configure(fleet=table, **settings)
        self.enrol(*names)
        await self.start_broker()
        await self.start_gateway(process)

    def enrol(self, *names):
        with contextlib.redirect_stdout(io.StringIO()):
            assert setup(load_config(str(self.world.config_file)), list(names)) == 0

    async def start_gateway(self, process=False):
        await self.world.start_bot(process=process, attached=False)

    async def start_broker(self):
        log = self.world.root / "nats.log"
        with log.open("wb") as output:
            self.broker = await asyncio.create_subprocess_exec(
                self._server, "-c", self.folder / "nats.conf", stdout=output, stderr=output
            )
        await eventually(lambda: "Server is ready" in log.read_text(), log.read_text)

    async def kill_broker(self):
        if self.broker and self.broker.returncode is None:
            self.broker.send_signal(signal.SIGKILL)
            await self.broker.wait()

    async def node(self, name, *consents, process=False, pair=True, **settings):
        node = await self._stack.enter_async_context(NodeWorld(self, name, self._codex_databases))
        self.nodes.append(node)
        node.share(*consents, **settings)
        node.codex.configure(sandbox="workspace-write")
        await node.start_codex()
        await node.start_node(process)
        if pair:
            await self.pair(node)
        return node

    def bare_node(self, name, folder=None):
        node = BareNode(self.folder / "nodes" / name, self.world.root / (folder or name))
        self._stack.push_async_callback(node.stop)
        return node

    async def paired_bare_node(self, name):
        return await self.approve(self.bare_node(name), name)

    async def approve(self, node, name):
        node.start()
        await self.world.telegram.expect(f"node {name} asks to share")
        assert (await self.world.ask("nodes", "approve", name))["ok"]
        await eventually(lambda: node.engine.store.uplink.epoch)
        return node

    async def pair(self, node):
        await self.world.telegram.expect(f"node {node.name} asks to share")
        assert (await self.world.ask("nodes", "approve", node.name))["ok"]
        await self.expect_link(node)

    async def expect_link(self, node):
        async def linked():
            return not (await node.ask("status"))["fleetProblems"]

        await eventually(linked, node.log)
        await self.expect_node(node.name, connected=True)

    async def expect_node(self, name, **fields):
        listed = None

        async def reached():
            nonlocal listed
            listed = {node["nodeId"]: node for node in (await self.world.ask("nodes"))["nodes"]}
            return fields.items() <= listed[name].items()

        await eventually(reached, lambda: f"{fields} in {listed}")

    def key_of(self, name):
        return (self.folder / "nodes" / name / ".env").read_text().strip().partition("=")[2]

    def connect_as(self, name):
        """The link of a node, for a test that says what a node's program never would."""
        trust = ssl.create_default_context(cafile=self.folder / "ca.pem")
        password = keys.password(self.key_of(name))
        return connected(Broker(self.url, subjects.user(name), password, trust))
