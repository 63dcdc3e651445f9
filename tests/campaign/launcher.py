"""The real program, on a wall clock that the campaign can set, and broken on purpose if asked.

python -m campaign.launcher CLOCK_FILE MODULE:SABOTAGE,... COMMAND...
"""

import mmap
import pkgutil
import struct
import sys
import time
from pathlib import Path
from types import SimpleNamespace

from threadwarden.adapters.agents.codex import ids
from threadwarden.adapters.chats.lark import chat as lark
from threadwarden.bot import cli
from threadwarden.bot.engine.clock import Clock

if __name__ == "__main__":
    clock_file, sabotage, *words = sys.argv[1:]
    with Path(clock_file).open("rb") as file:
        offsets = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    which = int(words[0] == "restore")  # the second offset stands still while a restore runs
    Clock.now = lambda self: time.time() + struct.unpack("dd", offsets)[which]
    # Lark compares the time of a send with this, to tell whether its `uuid` still holds.
    lark.time = SimpleNamespace(time=lambda: Clock.now(None), monotonic=time.monotonic)
    # Codex dates its ids by the real clock, and the bot compares those with the time of a restore.
    made_at = ids.made_at
    ids.made_at = lambda id_: (at := made_at(id_)) and at + struct.unpack("dd", offsets)[1]
    for name in filter(None, sabotage.split(",")):
        pkgutil.resolve_name(f"campaign.{name}")()
    sys.argv[1:] = words
    sys.exit(cli.main())
