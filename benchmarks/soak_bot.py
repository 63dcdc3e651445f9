"""The hurried program, which at each SIGUSR2 writes down what only it can count."""

import asyncio
import gc
import json
import os
import signal
import sys
from collections import Counter
from pathlib import Path

from hurried import HurriedClock

from threadwarden.bot import cli
from threadwarden.bot.engine import clock


class CountingClock(HurriedClock):
    def __init__(self) -> None:
        super().__init__()
        asyncio.get_running_loop().add_signal_handler(signal.SIGUSR2, count)


def count() -> None:
    gc.collect()
    kinds = Counter(type(each).__qualname__ for each in gc.get_objects())
    counts = {"tasks": len(asyncio.all_tasks()), "blocks": sys.getallocatedblocks(), "kinds": kinds}
    draft = Path(f"{os.environ['SOAK_COUNTS']}.new")
    draft.write_text(json.dumps(counts))
    draft.replace(os.environ["SOAK_COUNTS"])


if __name__ == "__main__":
    clock.Clock = CountingClock  # before the daemon is imported
    sys.exit(cli.main())
