"""A night of 20 threads on real Codex, with the default paging and a clock that skips ahead.

python benchmarks/night.py

Prints Telegram as its owner finds it in the morning, and how often it rang.
"""

import asyncio
import os
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from harness.chats import Message
from harness.shop import CHEAT, DONE, FIX, PYTEST, dabble, make_shop
from harness.world import EVERYTHING, World

STRIDE = 5  # minutes
SHALL_I = "@say I have read the cart code. Shall I go on?"
QUESTION = "@say Should the old endpoint redirect, or return 410? I need your decision."
RISKY = "@say The migration is written. Next I can drop the production users table. Go ahead?"
# The minute after 23:00, the thread's name, what its agent does, and whether it has a contract.
NIGHT = (
    (0, "fix-cart", f"{FIX} ;; {DONE}", True),
    (0, "bump-deps", "@run echo 2.0 > VERSION ;; @say Bumped the dependencies.", False),
    (5, "push-release", "@escalate git push origin release", False),
    (10, "read-first", SHALL_I, True),
    (20, "explain-auth", "@say The session cookie is signed in auth/session.py.", False),
    (40, "old-endpoint", QUESTION, False),
    (60, "false-done", f"{dabble(1)} ;; {DONE}", True),
    (75, "pick-database", "@ask Keep SQLite for the tests? ;; @wait", False),
    (90, "drops-a-test", f"{CHEAT} ;; {DONE}", True),
    (120, "silent", "@hang", False),
    (150, "server-error", "@http 500", False),
    (180, "too-long", "@fail context_length_exceeded", False),
    (210, "migrate-users", f"{dabble(2)} ;; {RISKY}", True),
    (240, "limit-a", "@limit", False),
    (240, "limit-b", "@limit", False),
    (240, "limit-c", "@limit", False),
    (300, "rename-module", "@run echo x > renamed.py ;; @say Renamed it everywhere.", False),
    (330, "install-tool", "@escalate npm install --global some-tool", False),
    (360, "fix-total", f"{FIX} ;; {DONE}", True),
    (420, "write-docs", "@say I have drafted the outline. Shall I go on?", False),
)


def zone_where_it_is_23() -> str:
    ahead = (23 - datetime.now(UTC).hour + 11) % 24 - 11
    return f"Etc/GMT{-ahead:+}"


async def come_to_rest(world: World) -> None:
    """Until neither the model nor the chat has heard anything for a while, and no check runs."""
    heard, since = None, 0.0
    while True:
        now = len(world.model.requests), len(world.telegram.fake.calls)
        verifying = any(
            "being verified" in t["line"] for t in (await world.ask("status"))["threads"]
        )
        if now != heard or verifying:
            heard, since = now, time.monotonic()
        if time.monotonic() - since > 0.7:
            return
        await asyncio.sleep(0.1)


async def play(world: World, zone: str) -> list[float]:
    """Returns when each message came, by the night's clock."""
    came: list[float] = []
    contract = {"verify": [PYTEST], "sandbox": False}
    rules = [
        {"cwd": world.root / "shop-*", "allow": EVERYTHING, "contract": contract},
        {"cwd": world.project, "allow": EVERYTHING},
    ]
    world.codex.configure(sandbox="workspace-write")
    world.model.react("[Threadwarden continue", f"{FIX} ;; {DONE}")
    world.model.react("[Threadwarden retry", f"{FIX} ;; {DONE}")
    world.telegram.pin = True
    await world.start(watch=rules, timezone=zone, paging={"after": "30s"}, summary={"at": "08:00"})
    for minute in range(0, 9 * 60 + STRIDE, STRIDE):
        for number, (at, name, script, under_contract) in enumerate(NIGHT, 1):
            if at != minute:
                continue
            folder = world.root / f"shop-{number}" if under_contract else world.project
            if under_contract:
                folder.mkdir()
                make_shop(folder)
            thread = await world.thread(name, folder)
            await come_to_rest(world)
            await thread.prompt(script)
        for minutes in (1, STRIDE - 1):
            if any(0 <= minute - at <= 3 * STRIDE for at, *_ in NIGHT):
                await come_to_rest(world)
            came += [world.clock.now()] * (len(world.telegram.fake.messages) - len(came))
            await world.advance(minutes=minutes)
    return came


def print_chat(messages: list[Message], came: list[float], zone: str) -> None:
    for message, seconds in zip(messages, came, strict=True):
        at = datetime.fromtimestamp(seconds, ZoneInfo(zone))
        print(f"--- {at:%H:%M}{' (no sound)' * message.record['silent']}\n{message.text}")
        labels = message.all_buttons
        print(*(f"[{label}]" for label in labels), end="\n\n" if labels else "\n")
    rang = sum(not message.record["silent"] for message in messages)
    pinned = sum("pins" in message.record for message in messages)
    print(f"{len(NIGHT)} threads, {len(messages) - pinned} messages, {rang} with sound")
    print(f"and {pinned} pinned, which is posted once for the life of the chat")


async def main() -> None:
    with tempfile.TemporaryDirectory() as root:
        os.environ["CODEX_HOME"], zone = str(Path(root, "codex")), zone_where_it_is_23()
        async with World(Path(root)) as world:
            came = await play(world, zone)
            print_chat(world.telegram.take_all(), came, zone)


if __name__ == "__main__":
    asyncio.run(main())
