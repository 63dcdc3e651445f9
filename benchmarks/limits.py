"""Input far past the limits, on every way in but NATS. Linux only, since it reads /proc.

python benchmarks/limits.py [WORD]

Prints the time, the peak memory and the reply for each input whose name has WORD. It exits 1 if
one is over a cap, gets no clear error, or leaves the bot unable to work. The programs have the
usual 1,024 file descriptors.
"""

import asyncio
import gzip
import json
import os
import re
import resource
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, repeat
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from threadwarden.adapters.agents.hooks.entries import entries
from threadwarden.supervisor.model.enums import Source

from harness import transcripts
from harness.board import ANY_PORT, board_of
from harness.waiting import eventually
from harness.world import PROGRAM, World

MOST_SECONDS, MOST_MIB = 5, 250  # of CPU time, and of the whole process
PATIENCE = 30
HUGE, MANY = 2 * 2**30, 3000
DEEP = "[" * 30_000 + "]" * 30_000
ENDLESS = repeat(b"x" * 2**16)

Address = Path | int  # a socket, or a port on loopback


@dataclass
class Outcome:
    seconds: float
    cpu: float
    mib: float
    said: str


def report(name: str, got: Outcome, wanted: str) -> bool:
    found = re.search(f"[^/\n]{{0,20}}(?:{wanted}).{{0,25}}", got.said)
    clear = bool(found) and "Traceback" not in got.said and len(got.said) < 20_000
    good = clear and got.cpu <= MOST_SECONDS and got.mib <= MOST_MIB and got.seconds < PATIENCE
    said = found[0] if found and clear else repr(got.said[-200:])
    figures = f"{got.seconds:5.1f} s {got.cpu:5.1f} s {got.mib:5.0f} MiB"
    print(f"{name:36} {figures}  {'' if good else 'FAILED: '}{said}", flush=True)
    return good


# ---- programs ----


def programs(world: World, flood: str) -> Iterator[tuple[str, str, str]]:
    """Yields a name, a shell command, and what it must say."""
    hook = entries(Source.CLAUDE_CODE, world.state_dir)["Stop"][0]["command"]
    files = {
        "deep": DEEP,
        "deep.toml": f"a = {DEEP}",
        "dotted.toml": "a." * 400_000 + "a = 1",
        "wrong.toml": "".join(f"key{n} = 1\n" for n in range(70_000)),
        "env/config.toml": "[telegram]\nchat_id = 1",
        "deep-home/settings.json": f'{{"hooks": {DEEP}}}',
        "flood/.env": world.config_file.with_name(".env").read_text(),
    }
    for chat in world.chats:
        place = f"{chat.place_key} = {json.dumps(chat.chat_id)}"
        files[f"flood/{chat.name}"] = f'[{chat.name}]\n{place}\napi_url = "{flood}"'
    for name, text in files.items():
        (world.root / name).parent.mkdir(exist_ok=True)
        (world.root / name).write_text(text)
    for name in ("huge", "env/.env", "huge-home/settings.json"):
        sparse(world.root / name)
    tw, over = shlex.quote(str(PROGRAM)), "over the limit|larger than|too large|at most"
    yield "config: endless", f"{tw} --config /dev/zero status", over
    yield "config: deep lists", f"{tw} --config deep.toml status", "cannot be read"
    yield "config: deep keys", f"{tw} --config dotted.toml status", over
    yield "config: 70,000 wrong keys", f"{tw} --config wrong.toml status", "key0"
    yield ".env: 2 GiB", f"{tw} --config env/config.toml run", over
    install = f"{tw} hooks install claude"
    yield "settings: 2 GiB", f"env CLAUDE_CONFIG_DIR=huge-home {install}", over
    yield "settings: deep", f"env CLAUDE_CONFIG_DIR=deep-home {install}", "json, line"
    yield "delta: endless", f"{tw} delta t1 --file /dev/zero", over
    yield "checklist: endless", f"{tw} queue add shop --file /dev/zero", over
    yield "classify: endless", f"{tw} classify /dev/zero", over
    yield "classify: deep", f"{tw} classify - <deep", "deeply|JSON list"
    yield "coverage: endless", f"{tw} coverage /dev/zero", over
    yield "coverage: deep", f"{tw} coverage deep", "deep|JSON"
    yield "inspect: endless", f"{tw} inspect /dev/zero", "not a transcript"
    yield "inspect: deep", f"{tw} inspect deep", "not a transcript"
    yield "restore: 2 GiB", f"{tw} restore huge", "backup"
    yield "a question's answer: endless", f"{tw} tokens set SLACK_BOT_TOKEN </dev/zero", over
    yield "hook: endless", f"{hook} </dev/zero", "it is over"
    yield "hook: deep", f"{hook} <deep", "unusable hook input"
    yield "MCP: endless", f"{tw} mcp </dev/zero", over
    yield "MCP: deep", f"{tw} mcp <deep", "recursion|Parse error"
    for chat in world.chats:
        yield f"{chat.name}: an endless reply", f"{tw} --config flood/{chat.name} doctor", "reach"


def sparse(path: Path) -> None:
    path.parent.mkdir(exist_ok=True)
    with path.open("ab") as file:
        file.truncate(HUGE)


def run(world: World, command: str) -> Outcome:
    """A program that does not stop by itself is stopped at 1 GB, or when patience ends."""
    with tempfile.TemporaryFile() as output:
        began = time.monotonic()
        process = subprocess.Popen(
            f"ulimit -n 1024; ulimit -d 1000000; exec timeout -s KILL {PATIENCE} {command}",
            shell=True,
            cwd=world.root,
            env=world.env | {"PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring"},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
        peak = 0.0  # not from `wait4`, which counts the memory that we had at the fork
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            with suppress(psutil.Error, OSError, TypeError):
                children = psutil.Process(process.pid).children()
                peak = max([peak, *(peak_mib(child.pid) for child in children)])
            time.sleep(0.01)
        process.returncode, cpu = ended[1], ended[2].ru_utime + ended[2].ru_stime
        output.seek(0)
        return Outcome(time.monotonic() - began, cpu, peak, output.read().decode(errors="replace"))


def peak_mib(pid: int) -> float:
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


async def reply_for_ever(_: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    head = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n\r\n"
    await pour(writer, chain([head], ENDLESS))
    writer.close()


# ---- the running bot ----


async def pour(writer: asyncio.StreamWriter, pieces: Iterable[bytes]) -> None:
    with suppress(OSError):
        for piece in pieces:
            writer.write(piece)
            await writer.drain()
            await asyncio.sleep(0)


def connect(to: Address) -> Awaitable[tuple[asyncio.StreamReader, asyncio.StreamWriter]]:
    if isinstance(to, int):
        return asyncio.open_connection("127.0.0.1", to)
    return asyncio.open_unix_connection(to.resolve())


async def send(to: Address, start: bytes, rest: Iterable[bytes] = (), until: bytes = b"\n") -> str:
    reader, writer = await connect(to)
    with closing(writer), suppress(OSError, EOFError):
        pouring = asyncio.create_task(pour(writer, chain([start], rest)))
        try:
            return (await reader.readuntil(until)).decode().strip()
        finally:
            pouring.cancel()
    return "it hung up"


async def crowd(world: World, to: Address, real_call: Callable[[], Awaitable[str]]) -> str:
    """While the idle connections are open, a real caller must get through."""
    with ExitStack() as stack:
        for _ in range(MANY):
            stack.callback((await connect(to))[1].close)
        said = await real_call()
        held = psutil.Process(world.process.pid).num_fds()
    return f"{said[:15]}, with {held} files open" if held < 256 else f"{held} descriptors"


async def inputs(world: World) -> list[tuple[str, Callable[[], Awaitable[str]], str]]:
    """Returns a name, what sends the input and returns the reply, and what that must say."""
    state, chat = world.state_dir, world.telegram
    control, hooks = state / "control.sock", state / "hooks" / "claude-code.sock"
    await eventually(lambda: "A2A is at" in world.log(), world.log)
    async with board_of(world) as browser:
        await browser.sign_in()
    issued = (await world.cli("a2a", "issue", "limits", "--outside")).out
    tokens = {"board": browser.token, "A2A": re.search(r"[\w-]{30,}", issued)[0]}

    async def request(text: str | None) -> str:
        file = state / "requests" / os.urandom(16).hex()
        file.write_text(text) if text else sparse(file)
        return await send(control, f"{file.name}\n".encode())

    async def events_in_full() -> str:
        claims = (send(hooks, b"s.Stop-1-1 64000000\n", ENDLESS) for _ in range(20))
        return " ".join(set(await asyncio.gather(*claims)))

    async def transcript(name: str, write: Callable[[Path], object]) -> str:
        """The turn after the bad line must still be paged."""
        file = transcripts.append(world.root / "logs" / f"{name}.jsonl")
        transcripts.append(file, transcripts.meta(name, world.project))
        write(file)
        with file.open("a") as end:
            end.write("\n" + transcripts.lines(transcripts.codex_turn("1", f"Here is {name}.")))
        await chat.expect(f"Here is {name}")
        return world.log().rpartition(file.name)[2]

    def nest(file: Path) -> None:
        file.write_text(file.read_text() + DEEP)

    async def say(name: str, text: str, phrase: str) -> str:
        await getattr(world, name).command(text)
        return (await getattr(world, name).expect(phrase)).text

    def words(*given: str) -> Callable[[], Awaitable[str]]:
        return partial(request, json.dumps(given))

    found = [
        ("socket: endless", partial(send, control, b"", ENDLESS), "hung up"),
        ("socket: a request of 2 GiB", partial(request, None), "at most"),
        ("socket: a deep request", partial(request, DEEP), "a list of"),
        ("socket: 300,000 words", words("abort", *["t1"] * 300_000), "at most"),
        ("socket: a deep delta", words("delta", "t1", '{"a":' * 1500), "INVALID_"),
        ("socket: idle crowd", partial(crowd, world, control, words("status")), "data.*files open"),
        ("hook socket: endless", partial(send, hooks, b"", ENDLESS), "{}|hung up"),
        ("hook socket: 20 endless events", events_in_full, "{}|hung up"),
        (
            "hook socket: idle crowd",
            partial(crowd, world, hooks, partial(send, hooks, b"\n")),
            "{}.*files open",
        ),
        ("transcript: a line of 2 GiB", partial(transcript, "huge", sparse), "16 MiB"),
        ("transcript: a deep line", partial(transcript, "deep", nest), "JSON"),
    ]
    for name, size in (("telegram", 4050), ("slack", 1_000_000), ("lark", 100_000)):
        long = partial(say, name, f"instruct t1 {'x' * size}", "the limit is")
        found.append((f"{name}: {size:,} characters", long, "the limit is"))
    for name, path in (("board", "/api/press"), ("A2A", "/")):
        port = int(re.search(rf"{name} is at \S+:(\d+)", world.log())[1])
        head = f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nA2A-Version: 1.0\r\n"
        head += f"Authorization: Bearer {tokens[name]}\r\nContent-Type: application/json\r\n"
        head += "Origin: http://127.0.0.1\r\n" * (name == "board")

        def post(body: bytes, more: str = "", port: int = port, head: str = head) -> Awaitable[str]:
            start = f"{head}{more}Content-Length: {len(body)}\r\n\r\n"
            return send(port, start.encode(), [body], until=b"}")

        huge = f"{head}Content-Length: {HUGE}\r\n\r\n".encode()
        packed, error = gzip.compress(bytes(60_000_000)), '"ok": false|"error"'
        get = partial(send, port, b"GET /healthz HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n")
        found += [
            (f"{name}: an endless header", partial(send, port, head.encode(), ENDLESS), "400|hung"),
            (f"{name}: a body of 2 GiB", partial(send, port, huge, ENDLESS), " 413 "),
            (f"{name}: 60 MB, packed", partial(post, packed, "Content-Encoding: gzip\r\n"), error),
            (f"{name}: a deep body", partial(post, DEEP.encode()), error),
            (f"{name}: idle crowd", partial(crowd, world, port, get), "1.1 .*files open"),
        ]
    return found


async def against_the_bot(world: World, act: Callable[[], Awaitable[str]]) -> Outcome:
    bot, logged = psutil.Process(world.process.pid), len(world.log())
    Path(f"/proc/{bot.pid}/clear_refs").write_text("5")  # the peak starts afresh
    began, cpu = time.monotonic(), sum(bot.cpu_times()[:2])
    try:
        async with asyncio.timeout(PATIENCE):
            said = await act()
            seconds = time.monotonic() - began
            assert (await world.ask("status"))["running"]
    except (AssertionError, KeyError, OSError) as error:
        said, seconds = repr(error), PATIENCE
    if "Traceback" in (log := world.log()[logged:]):
        said = f"Traceback {log}"
    return Outcome(seconds, sum(bot.cpu_times()[:2]) - cpu, peak_mib(bot.pid), said)


async def main(root: Path, word: str = "") -> int:
    os.environ |= {"CODEX_HOME": str(root / "codex"), "CLAUDE_CONFIG_DIR": str(root / "claude")}
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    good = []
    print(f"{'input':36}    time     CPU      peak  reply")
    flood = await asyncio.start_server(reply_for_ever, "127.0.0.1")
    async with World(root) as world:
        chats = [await world.chat(name) for name in ("telegram", "slack", "lark")]
        world.configure(*chats, web=ANY_PORT, a2a=ANY_PORT, transcripts={"paths": [root / "logs"]})
        url = f"http://127.0.0.1:{flood.sockets[0].getsockname()[1]}"
        for name, command, wanted in programs(world, url):
            if word in name:
                good.append(report(name, await asyncio.to_thread(run, world, command), wanted))
        (root / "logs").mkdir()
        await world.start_bot(process=True, attached=False)
        resource.prlimit(world.process.pid, resource.RLIMIT_NOFILE, (1024, 1024))
        resource.prlimit(world.process.pid, resource.RLIMIT_DATA, (2**30, 2**30))
        for name, act, wanted in await inputs(world):
            if word in name:
                good.append(report(name, await against_the_bot(world, act), wanted))
        await world.stop(signal.SIGKILL)
    print(f"{sum(good)} of {len(good)} within {MOST_SECONDS} s of CPU and {MOST_MIB} MiB")
    return 0 if all(good) else 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(asyncio.run(main(Path(folder), *sys.argv[1:])))
