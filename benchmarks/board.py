"""What an open board costs the bot, with 5,000 threads on 100 hosts that keep changing.

python benchmarks/board.py
"""

import asyncio
import json
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from threadwarden.adapters.store.history import Doing, TimelineTable
from threadwarden.bot.commands.context import LOCAL_VIEWER
from threadwarden.bot.engine.engine import Engine
from threadwarden.bot.frontends.web.parts import Parts
from threadwarden.bot.frontends.web.views import Wish, morning
from threadwarden.supervisor.model.enums import Source
from threadwarden.supervisor.model.requests import Request, RequestKind
from threadwarden.supervisor.model.watch import Turn

from harness.board import ANY_PORT, board_of, command
from harness.world import World

THREADS, HOSTS, SPANS = 5000, 100, 40
SECONDS, CHANGES_A_SECOND = 15, 50


def populate(engine: Engine, cwd: str) -> None:
    """All are in a turn, and one in ten waits for an approval."""
    table, now = TimelineTable(engine.store.db), engine.clock.now()
    with engine.store.db.transaction():
        for number in range(THREADS):
            watch = engine.create(f"gateway:box{number % HOSTS}", Source.CODEX, str(number), cwd)
            for span in range(SPANS, 0, -1):
                table.add(watch.handle, now - 900 * span, list(Doing)[span % 3])
            with engine.step(watch):
                watch.turn, watch.progress.timed_from = Turn("turn"), now
                if number % 10 == 0:
                    watch.requests["r"] = Request("r", RequestKind.COMMAND, str(number), "git push")


async def churn(engine: Engine) -> float:
    """The share of a core that the whole process takes meanwhile."""
    began, cpu = time.monotonic(), time.process_time()
    for number in range(SECONDS * CHANGES_A_SECOND):
        with engine.step(engine.watches[f"t{THREADS - number % 200}"]) as step:
            step.watch.title = f"title {time.monotonic()}"
        await asyncio.sleep(began + number / CHANGES_A_SECOND - time.monotonic())
    return (time.process_time() - cpu) / (time.monotonic() - began)


async def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        async with World(Path(folder)) as world, board_of(world) as board:
            os.environ["CODEX_HOME"] = str(world.codex.home)  # never the user's own Codex
            world.configure(web=ANY_PORT, paging={"after": "1h"})
            await world.start_bot(attached=False)
            await board.sign_in()
            bot, sizes = world.daemon.bot, []
            populate(bot.engine, str(world.project))

            parts, builds = Parts(bot.engine, LOCAL_VIEWER), []
            for _ in range(21):
                began = time.thread_time()
                await morning(bot, parts, Wish(), ())
                builds.append(1000 * (time.thread_time() - began))
            print(f"building the board: first {builds[0]:.0f} ms", end=", ")
            print(f"then {statistics.median(builds):.0f} ms")

            closed = await churn(bot.engine)
            async with board.stream() as stream:
                print(f"first update: {len(json.dumps(stream.last)) / 1000:.0f} kB")
                changing = asyncio.create_task(churn(bot.engine))
                while not changing.done():
                    sizes.append(len(json.dumps(await stream.next())))
            print(f"updates: {len(sizes) / SECONDS:.1f}/s, {sum(sizes) / SECONDS / 1000:.1f} kB/s")
            print(f"of a core: {closed:.1%} with no board open, {await changing:.1%} with one")

            token = (await command(world, "--metrics-token"))["token"]
            began = time.thread_time()
            await board.get("/metrics", Authorization=f"Bearer {token}")
            print(f"a scrape: {1000 * (time.thread_time() - began):.0f} ms")


if __name__ == "__main__":
    asyncio.run(main())
