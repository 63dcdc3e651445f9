"""A second machine, whose node reaches the gateway through a real NATS server."""

import asyncio
import shutil
import signal
from functools import partial

from campaign.codex_episodes import Codex
from campaign.machine import Machine
from campaign.network import Relay

from harness.fleet import NATS_SERVER, reserve_port
from harness.waiting import eventually

NAME = "laptop"


class Node(Codex):
    def __init__(self, stage):
        super().__init__(stage)
        self.machine = Machine(stage, NAME, "node")
        stage.machines.append(self.machine)
        self._folder, self._server = stage.main.root / "fleet", None

    async def open(self, stack):
        main, port = self.stage.main, stack.enter_context(reserve_port()).getsockname()[1]
        main.settings["fleet"] = {"url": f"tls://127.0.0.1:{port}", "ca": "fleet/ca.pem"}
        main.configure()
        assert await main.bot.run("nodes", "setup", NAME) == 0
        shutil.copytree(self._folder / "nodes" / NAME, self.machine.root, dirs_exist_ok=True)
        stack.push_async_callback(self._kill_server)
        await self._start_server()
        self._to_gateway = await stack.enter_async_context(Relay(port))
        self._to_node = await stack.enter_async_context(Relay(port))
        main.settings["fleet"]["url"] = self._to_gateway.url
        shares = dict.fromkeys(("watch", "excerpts", "writes"), True)
        self.machine.settings["node"] = {
            "id": NAME,
            "url": self._to_node.url,
            "ca": "ca.pem",
        } | shares
        stack.callback(asyncio.create_task(self._approve_when_asked()).cancel)

    async def _approve_when_asked(self):
        """At first, and after each restore that could not read the replaced state."""
        approved_after = -1
        while True:
            if (restores := self.stage.main.restores) > approved_after:
                await self.stage.bot.ask("nodes", "approve", NAME)
                approved_after = restores if await self._linked() else approved_after
            await asyncio.sleep(0.5)

    async def _linked(self):
        nodes = (await self.stage.bot.ask("nodes") or {}).get("nodes", ())
        status = await self.machine.bot.ask("status") or {}
        here = any(node["connected"] and node["approved"] for node in nodes)
        return here and status.get("fleetProblems") == []

    async def begin(self):
        await eventually(self._linked, self.machine.bot.log_file.read_text, patience=120)

    async def come_to_rest(self):
        await self.begin()

    # ---- faults ----

    def faults(self, rng):
        return {
            "NATS restart": partial(self._restart_server, rng),
            "NATS restart on an empty disk": partial(self._restart_server, rng, wipe=True),
            "NATS frozen": partial(self._freeze_server, rng),
            "partition of the node": partial(self._partition, rng, self._to_node),
            "partition of the gateway": partial(self._partition, rng, self._to_gateway),
        }

    async def _start_server(self):
        with (self.stage.root / "nats.log").open("ab") as log:
            self._server = await asyncio.create_subprocess_exec(
                NATS_SERVER, "-c", self._folder / "nats.conf", stdout=log, stderr=log
            )

    async def _kill_server(self):
        if self._server.returncode is None:
            self._server.kill()
        await self._server.wait()

    async def _let_work(self, rng):
        """Or the link would seldom be up for long enough to carry a command."""
        await asyncio.sleep(rng.uniform(2, 7))
        return self._to_gateway.in_use and self._to_node.in_use

    async def _restart_server(self, rng, wipe=False):
        hit = await self._let_work(rng)
        await self._kill_server()
        if wipe:
            shutil.rmtree(self._folder / "streams", ignore_errors=True)
        await asyncio.sleep(rng.uniform(0, 1))
        await self._start_server()
        return hit

    async def _freeze_server(self, rng):
        hit = await self._let_work(rng)
        self._server.send_signal(signal.SIGSTOP)
        try:
            await asyncio.sleep(rng.uniform(0.5, 3))
        finally:
            self._server.send_signal(signal.SIGCONT)
        return hit

    async def _partition(self, rng, relay):
        """A long one outlasts a command's life. Afterwards what was held arrives late, or never."""
        hit = await self._let_work(rng)
        relay.passable.clear()
        try:
            await asyncio.sleep(rng.choice([0.5, 1, 2, 10]))
            if rng.random() < 0.5:
                relay.cut()
        finally:
            relay.passable.set()
        return hit
