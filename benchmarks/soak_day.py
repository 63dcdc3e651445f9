"""The soak's two machines, and the day that is played on them again and again."""

import asyncio
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

from threadwarden.bot.setup.hooks import installing
from threadwarden.bot.setup.hooks.agents import agents

from harness import STANDINS, transcripts
from harness.board import ANY_PORT, Board, board_of
from harness.chats import Message
from harness.fleet import ALL, NATS_SERVER, Fleet, NodeWorld
from harness.hooked import PATIENT
from harness.programs import ClaudePrint, ScriptedClaude
from harness.queue import Night, make_project, writes
from harness.shop import DONE, FIX, PYTEST, dabble, git, make_shop
from harness.threads import Thread, ask_and_wait
from harness.waiting import eventually
from harness.world import EVERYTHING, World
from standins.messages_api import MessagesApi

DAY = 86400
SETTINGS = {"history": {"keep": "7d"}}  # the shortest that is allowed
# As many projects' checks do, this one leaves a new log that git does not ignore.
NOISY = f"head -c 200000 /dev/urandom > run.log; {PYTEST}"


def rules(world: World) -> list[dict[str, object]]:
    contract = {"verify": [NOISY], "sandbox": False}
    return [
        Night(world).rule(),
        {"cwd": world.root / "repos", "allow": EVERYTHING, "contract": contract},
        {"cwd": world.root / "plain", "allow": EVERYTHING},
    ]


async def start(world: World, verb: str) -> None:
    make_project(world.project)
    (world.root / "plain").mkdir()
    world.codex.configure("thread_unload_delay_secs = 1", sandbox="workspace-write")
    await world.start_codex()
    with world.log_file.open("ab") as log:
        world.process = await asyncio.create_subprocess_exec(
            *(sys.executable, Path(__file__).with_name("soak_bot.py"), verb),
            env=world.env | {"SOAK_COUNTS": str(world.root / "counts.json")},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
    await eventually(lambda: "gateway:local: attached" in world.log(), world.log)


class Soak:
    def __init__(self, world: World, node: NodeWorld, board: Board, claude: ScriptedClaude) -> None:
        self.world, self.node, self.board, self.claude = world, node, board, claude
        self.day, self._chats = 0, itertools.cycle(world.chats)
        self._lasting: dict[World, Thread] = {}

    async def play_a_day(self) -> None:
        await self.next_morning()
        for world in (self.world, self.node):
            await self.threads(world)
            await self.contracts(world)
            await self.tasks(world)
        await self.hooks()
        await self.screen()
        await self.transcripts()
        await self.look_around()

    async def next_morning(self) -> None:
        self.day += 1
        self.world.clock.skipped += DAY
        for world in (self.world, self.node):
            # Files cannot be given the hurried time, so they are made a day older instead.
            for folder in (world.state_dir / "verifier" / "shadows", world.root / "transcripts"):
                for file in folder.rglob("*"):
                    os.utime(file, (earlier := file.stat().st_mtime - DAY, earlier))
            world.model.requests.clear()
            world.process.send_signal(signal.SIGUSR1)
        for chat in self.world.chats:
            await chat.expect("ummary")

    async def page(self, *phrases: str) -> Message:
        """Every chat gets each page. They take turns to answer."""
        pages = {chat: await chat.expect(*phrases) for chat in self.world.chats}
        return pages[next(self._chats)]

    def name(self, world: World, what: str) -> str:
        return f"{what}-{world.root.name}-{self.day}-x"

    async def threads(self, world: World) -> None:
        """One is approved, one answered and one fails. A fourth goes on for all the days."""
        folder = world.root / "plain"
        pushes, asks, fails = [
            await world.thread(self.name(world, what), folder) for what in ("push", "ask", "fail")
        ]
        await pushes.prompt("@escalate touch pushed ;; @say Here is the list.")
        await (await self.page(self.name(world, "push"), "needs your approval")).press("Approve")
        await self.page(self.name(world, "push"), "ended its turn")
        await asks.prompt(f"{ask_and_wait('Keep SQLite?')} ;; @say Here is the list.")
        await (await self.page(self.name(world, "ask"), "Keep SQLite?")).reply("Yes, keep it")
        await self.page(self.name(world, "ask"), "ended its turn")
        await fails.prompt("@fail context_length_exceeded")
        await self.page(self.name(world, "fail"), "failed")
        if world not in self._lasting:
            self._lasting[world] = await world.thread("lasting", folder)
        await self._lasting[world].run(f"@run ls ;; @say Here is {self.name(world, 'list')}.")
        await self.page(self.name(world, "list"))
        for thread in (pushes, asks, fails):
            await thread.call("thread/unsubscribe")

    async def contracts(self, world: World) -> None:
        """In a repository that stays, and in one that lasts a day, where "done" comes too soon."""
        shutil.rmtree(world.root / "repos" / f"day{self.day - 1}", ignore_errors=True)
        world.model.react("[Threadwarden retry", f"{FIX} ;; {DONE}")
        for name in ("kept", f"day{self.day}"):
            if not (folder := world.root / "repos" / name).exists():
                folder.mkdir(parents=True)
                make_shop(folder, {"README": name})  # a snapshot stays while its like is in use
            (folder / "cart.py").write_text(f"def total(prices):\n    return 0  # {self.day}\n")
            git(folder, "commit", "-qm", "Break the cart", "cart.py")
            thread = await world.thread(self.name(world, name), folder)
            await eventually(lambda: has_baseline(thread))  # noqa: B023
            await thread.prompt(f"{FIX if name == 'kept' else dabble(self.day)} ;; {DONE}")
            await self.page(self.name(world, name), "is verified")
            await thread.call("thread/unsubscribe")

    async def tasks(self, world: World) -> None:
        """Two are promoted. One is dropped, and its owner deletes the branch that is kept."""
        project = "laptop:shop" if world is self.node else "shop"
        for number, fate in enumerate(("Promote", "Promote", "Drop")):
            text = writes(f"{number}.txt", self.name(world, "task"))
            task = (await self.world.ask("queue", "add", project, text, "--no-proof"))["task"]
            await (await self.page(f" {task} ", "is verified")).press(fate)
            state = {"Promote": "promoted", "Drop": "dropped"}[fate]
            closed = await Night(self.world).expect(task, state=state, worktree=None)
        await eventually(lambda: not any(world.project.glob(".git/worktrees/*")))
        git(world.project, "branch", "-qD", closed["branch"])

    async def hooks(self) -> None:
        words = self.name(self.world, "hooked")
        async with ClaudePrint(self.claude, self.world.root / "plain", PATIENT) as program:
            await program.start(f"@run ls ;; @say Here is {words}.")
            await self.page(words)
            await program.wait()
        self.claude.model.requests.clear()

    async def screen(self) -> None:
        root, words = self.world.root, self.name(self.world, "typed")
        toy = (sys.executable, "-SI", STANDINS / "toy_agent.py", root)
        (root / "reactions").write_text(json.dumps({"Push": f"@confirm true ;; @say {words}"}))
        tmux(root, "new-session", "-d", "-s", "toy", "-c", root / "plain", *toy)

        async def seen() -> bool:
            threads = (await self.world.ask("status"))["threads"]
            return any((t["source"], t["state"]) == ("tmux", "idle") for t in threads)

        await eventually(seen)
        tmux(root, "send-keys", "-t", "toy", "-l", "Push it\r")
        await (await self.page("needs your approval", "read from its screen")).press("Approve")
        await self.page(words)
        tmux(root, "kill-session", "-t", "toy")

    async def transcripts(self) -> None:
        root = self.world.root
        for what in ("first", "second"):
            name = self.name(self.world, what)
            turn = transcripts.codex_turn("turn", f"Here is {name}.")
            file = root / "transcripts" / f"{name}.jsonl"
            transcripts.append(file, transcripts.meta(name, root / "plain"), *turn)
            await self.page(name)

    async def look_around(self) -> None:
        """The owner reads up, and closes what is still open."""
        for chat in self.world.chats:
            await chat.command("queue")
            await chat.expect("dropped; its branch")
        await self.board.sign_in()
        await self.board.view()
        await self.board.get("/metrics")
        for words in (["sessions"], ["log"], ["nodes"], ["dismiss", "all"], ["reload"]):
            await self.world.ask(*words)
        await self.world.all_recorded()
        for chat in self.world.chats:
            chat.take_all()
            chat.fake.calls.clear()


async def has_baseline(thread: Thread) -> bool:
    return bool((await thread.status())["worktree"])


def tmux(root: Path, *arguments: str | Path) -> None:
    subprocess.run(["tmux", "-u", "-f", os.devnull, "-S", root / "tmux", *arguments], check=True)


async def keep_open(board: Board) -> None:
    """A tab that is never closed, and whose owner signs in again when he must."""
    while True:
        await board.sign_in()
        with suppress(TimeoutError):  # the client's own, after five minutes
            async with board.stream() as stream:
                while await stream.response.content.readany():
                    pass


@asynccontextmanager
async def everything_on(root: Path) -> AsyncIterator[Soak]:
    os.environ |= {"CODEX_HOME": str(root / "codex"), "CLAUDE_CONFIG_DIR": str(root / "claude")}
    async with AsyncExitStack() as stack:
        world = await stack.enter_async_context(World(root))
        fleet = Fleet(world, NATS_SERVER)
        stack.push_async_callback(fleet.close)
        chats = [await world.chat(name) for name in ("telegram", "slack", "lark")]
        for chat in chats:
            chat.pin = True
        tmux(root, "new-session", "-d", "sleep", str(DAY))
        stack.callback(tmux, root, "kill-server")
        world.configure(
            *chats,
            watch=rules(world),
            fleet={"url": fleet.url, "ca": "fleet/ca.pem"},
            tmux={"socket": root / "tmux", "programs": ["toy_agent"], "silence": "1s"},
            transcripts={"paths": [root / "transcripts"]},
            web=ANY_PORT,
            summary={"at": "08:00"},
            **SETTINGS,
        )
        fleet.enrol("laptop")
        await fleet.start_broker()
        await start(world, "run")
        node = await stack.enter_async_context(NodeWorld(fleet, "laptop", ()))
        node.share(*ALL, watch=rules(node), paging={"after": "0s"}, **SETTINGS)
        await start(node, "node")
        await fleet.pair(node)
        claude = ScriptedClaude(root / "claude", stack.enter_context(MessagesApi()))
        installing.install(agents()[0], world.state_dir)
        tab, board = [await stack.enter_async_context(board_of(world)) for _ in range(2)]
        group = await stack.enter_async_context(asyncio.TaskGroup())  # so that its failure shows
        stack.callback(group.create_task(keep_open(tab)).cancel)
        yield Soak(world, node, board, claude)
