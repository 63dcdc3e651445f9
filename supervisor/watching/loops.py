"""Busy is not progress: calls that bring nothing new, and a goal's turns that change nothing."""

import zlib

from ..model.enums import TurnStatus
from ..model.observations import Activity, Doing
from ..model.step import Step
from ..model.watch import Loop, Repeats, Turn

AT_ONCE = 20  # this many repeats are a loop, however quickly they came
OVER_A_STALL = 5  # and so are this many, once they have taken as long as a stall does
REMEMBERED = 16  # different calls, and so the longest cycle that is seen as one
NOISY_FAILURES = 10  # of one command in a row, after which its output no longer counts as new


def record(step: Step, activity: Activity) -> None:
    call, repeats = activity.call, step.watch.repeats
    if call is None:
        if activity.doing in (Doing.WROTE, Doing.TESTED):  # its source cannot tell calls apart
            _progress(step)
        return
    key, counted = call.digest, activity.doing is not Doing.PRINTING
    if counted:
        failing = str(zlib.crc32(ascii(call.text).encode())) if activity.failed else ""
        in_a_row = repeats.failures + 1 if failing == repeats.failing else 1
        repeats.failing, repeats.failures = failing, in_a_row if failing else 0
        key = failing if repeats.failures > NOISY_FAILURES and not repeats.counts.get(key) else key
    if key not in repeats.counts:
        _progress(step)
        repeats.counts = dict([*repeats.counts.items(), (key, 0)][-REMEMBERED:])
    if counted:
        repeats.counts[key] += 1
        times = repeats.counts[key]
        kind = "failing" if activity.failed else "polling"
        _judge(step, times, kind, call.text, shown=max(times, repeats.failures))


def turn_ended(step: Step, turn: Turn) -> None:
    repeats = step.watch.repeats
    if not (step.watch.goal_active and turn.status is TurnStatus.COMPLETED):
        reset(step)
    elif repeats.progressed_in != turn.id:
        repeats.turns += 1
        _judge(step, repeats.turns, "goal", turn.last_words, shown=repeats.turns)


def reset(step: Step) -> None:
    step.watch.repeats = Repeats(step.now, progressed_in=step.watch.turn_id)


def _progress(step: Step) -> None:
    repeats = step.watch.repeats
    repeats.counts, repeats.turns, repeats.loop = dict.fromkeys(repeats.counts, 0), 0, None
    repeats.since, repeats.progressed_in = step.now, step.watch.turn_id


def _judge(step: Step, times: int, kind: str, text: str, shown: int) -> None:
    watch, repeats = step.watch, step.watch.repeats
    repeats.since = repeats.since or step.now
    lasted = step.now - repeats.since
    looping = times >= AT_ONCE or (times >= OVER_A_STALL and lasted >= step.moment.policy.stall)
    paged_as_a_stall = watch.stall and watch.stall.exhausted
    if looping and not (repeats.loop or paged_as_a_stall):
        repeats.loop = Loop(step.moment.new_id(), kind, text, shown)
        watch.transitions += 1
        step.note("no_progress", cause="loop")
