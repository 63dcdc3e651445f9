"""Agents that reach the bot through hooks: the real ones, and the hook program by itself."""

import asyncio
import json
import os

from threadwarden.adapters.agents.hooks.entries import entries
from threadwarden.bot.setup.hooks import installing
from threadwarden.bot.setup.hooks.agents import agents
from threadwarden.supervisor.model.enums import Source

from harness.programs import ClaudePrint, ClaudeTui, ScriptedClaude, trust_hooks
from harness.shop import PYTEST, make_shop
from harness.waiting import PATIENCE, eventually
from standins.messages_api import MessagesApi

PATIENT = {"THREADWARDEN_HOOK_PATIENCE": str(PATIENCE)}  # a loaded machine is no slow bot
TUI = PATIENT | {"CLAUDE_CODE_ENTRYPOINT": "cli"}
CONTRACT = {"contract": {"verify": [PYTEST], "sandbox": False}}


async def start_bot(world, *chats, contract=False, process=False, **settings):
    """With no Codex daemon, unless the test has started one."""
    if contract:
        make_shop(world.project)
        settings["rule"] = CONTRACT
    world.configure(*chats, **settings)
    await restart_bot(world, process)


async def restart_bot(world, process=False):
    await world.start_bot(process=process, attached=world.codex.process is not None)

    async def listening():
        return all(source["connected"] for source in (await world.ask("status"))["sources"])

    await eventually(listening, world.log)


async def with_hooks(world, stack, kind, codex_config="", flags=()):
    """A program of this kind, not yet started, whose agent has our hooks."""
    claude, codex = agents()
    if kind in (ClaudePrint, ClaudeTui):
        agent = ScriptedClaude(claude.path.parent, stack.enter_context(MessagesApi()))
        installing.install(claude, world.state_dir)
    else:
        agent = world.codex
        agent.configure(top=codex_config, sandbox="workspace-write")
        installing.install(codex, world.state_dir)
        await trust_hooks(agent)
    return await stack.enter_async_context(kind(agent, world.project, PATIENT, flags))


async def expect_status(world, handle="t1", **fields):
    last = None

    async def reached():
        nonlocal last
        last = {thread["handle"]: thread for thread in (await world.ask("status"))["threads"]}
        return handle in last and fields.items() <= last[handle].items()

    await eventually(reached, lambda: f"{fields} in {last}")
    return last[handle]


class Hook:
    """One run of the installed command, as an agent starts it."""

    def __init__(self, process):
        self.process = process

    @classmethod
    async def start(
        cls, world, stdin, source=Source.CLAUDE_CODE, env=PATIENT, waker=False, shell="", command=""
    ):
        command = command or entries(source, world.state_dir)["Stop"][waker]["command"]
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_shell(
            f"{shell} exec {command}", env=os.environ | env, stdin=pipe, stdout=pipe, stderr=pipe
        )
        process.stdin.write(stdin)
        await process.stdin.drain()
        process.stdin.close()
        return cls(process)

    async def result(self):
        out, err = await asyncio.wait_for(self.process.communicate(), PATIENCE)
        return self.process.returncode, json.loads(out) if out else None, err.decode()

    async def output(self):
        code, output, err = await self.result()
        assert (code, err) == (0, "")
        return output


class Caller:
    """Calls the hook program as an agent would, for orders of events that are hard to script."""

    def __init__(self, world, source=Source.CLAUDE_CODE, thread="s1", env=PATIENT, **common):
        self.world, self.source, self.thread, self.env = world, source, thread, env
        self.turn, self.common, self.shell = "p1", common, ""
        self.command = ""  # in place of the one that we would install

    async def start(self, name, waker=False, **fields):
        event = {"session_id": self.thread, "cwd": str(self.world.project), "prompt_id": self.turn}
        stdin = json.dumps(event | self.common | {"hook_event_name": name} | fields).encode()
        return await Hook.start(
            self.world, stdin, self.source, self.env, waker, self.shell, self.command
        )

    async def call(self, name, **fields):
        return await (await self.start(name, **fields)).output()

    async def prompt(self, turn="p1", text="Fix the cart"):
        self.turn = turn
        await self.call("UserPromptSubmit", prompt=text)

    async def tool(self, name, command="make"):
        return await self.call(name, tool_name="Bash", tool_input={"command": command})

    async def ask(self, command="git push"):
        tool = {"tool_name": "Bash", "tool_input": {"command": command}}
        return await self.start("PermissionRequest", **tool)

    async def stop(self, words="Here is the list.", **fields):
        return await self.call("Stop", last_assistant_message=words, **fields)
