"""Plays real transcripts to the loop rule: `python benchmarks/loops.py FILE...`."""

import json
import sys
from datetime import datetime
from pathlib import Path

from threadwarden.adapters.agents.transcripts.formats import parser_for
from threadwarden.supervisor.model.observations import Activity
from threadwarden.supervisor.model.policy import Policy, Rule
from threadwarden.supervisor.model.step import Moment, Presence, Step
from threadwarden.supervisor.model.watch import Grant, Watch
from threadwarden.supervisor.watching.transitions import observe


def moment(now: float) -> Moment:
    return Moment(
        now, Policy(), Rule(), None, Presence(), frozenset(), True, None, bool, str, lambda *_: ""
    )


def play(file: Path) -> None:
    records = [json.loads(line) for line in file.read_bytes().splitlines()]
    parser = next(filter(None, map(parser_for, records)))
    watch, now, calls, most, loops = Watch("t1", "", "", "", Grant(0)), 0.0, 0, 0, 0
    for record in records:
        now = datetime.fromisoformat(at).timestamp() if (at := record.get("timestamp")) else now
        for observation in parser.feed(record):
            before = watch.repeats.loop
            observe(Step(watch, moment(now)), observation)
            calls += isinstance(observation, Activity) and observation.call is not None
            most = max(most, *watch.repeats.counts.values(), 0)
            loops += watch.repeats.loop is not None and before is None
    print(f"{file.name}: {calls} calls, at most {most} the same, {loops} loops")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        play(Path(name))
