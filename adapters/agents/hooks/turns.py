"""Where a hooked thread's turns begin and end."""

from dataclasses import replace

from ....supervisor import observations as seen
from ....supervisor import waiting
from ....supervisor.vocabulary import Delivery, Failure, TurnStatus
from ..telling import digest, ends
from .events import Event
from .thread import Thread

_NOT_A_PERSON = "<task-notification>"
_FAILURES = {
    "rate_limit": Failure.RATE_LIMIT,
    "overloaded": Failure.SERVER,
    "server_error": Failure.SERVER,
    "authentication_failed": Failure.LOGIN,
    "billing_error": Failure.USAGE_LIMIT,
}


def begin(thread: Thread, event: Event | None = None) -> None:
    """The rules see each continuation as a turn, though the agent keeps its id for it."""
    memory, (last, _, part) = thread.memory, (thread.watch.turn_id or "").partition("+")
    turn = (event and event.turn) or memory.turn or last or "turn"
    if event and turn != memory.turn:
        memory.transcript, memory.turn_offset = event.transcript_path, event.transcript_size
    memory.turn, memory.answer = turn, ""
    if turn != last:
        thread.tell(seen.TurnStarted(turn))
    else:
        thread.tell(seen.TurnStarted(f"{turn}+{int(part or 0) + 1}"))


def _is_new(thread: Thread, event: Event) -> bool:
    return thread.watch.turn is None or event.turn not in (None, thread.memory.turn)


def prompted(thread: Thread, event: Event) -> None:
    memory, posted = thread.memory, thread.memory.posted
    ours = posted is not None and posted.heading in event.prompt
    by_person = not (ours or event.prompt.startswith((_NOT_A_PERSON, "[Threadwarden ")))
    joins = thread.watch.running and not _is_new(thread, event)
    if not joins or (by_person and waiting.standing_abort(thread.watch)):
        begin(thread, event)
        memory.queued = None
    elif by_person and thread.claude:
        memory.queued = digest(event.id)
    if posted and ours:
        memory.posted = None
        thread.settle(posted.write_id, Delivery.DELIVERED)
    elif by_person:
        memory.idle_rounds = 0
        thread.tell(seen.PersonSpoke(digest(event.id)))


def working(thread: Thread, event: Event) -> None:
    """A tool call or a Stop, whose turn may have begun with no prompt that we heard."""
    memory, watch = thread.memory, thread.watch
    if event.agent_id:
        return
    if _is_new(thread, event):
        begin(thread, event)
        if memory.queued:
            thread.tell(seen.PersonSpoke(memory.queued))
            memory.queued = None
    elif not watch.running and not waiting.standing_abort(watch) and watch.turn:
        sent_on = event.name == "PreToolUse" and watch.turn.status is TurnStatus.COMPLETED
        answer = watch.turn.last_words if sent_on else ""
        # A remark that only answers someone else's Stop hook is no new ending.
        if sent_on or (event.name == "Stop" and not event.stop_hook_active):
            begin(thread, event)
            memory.answer = answer
    if event.name.startswith("PostToolUse"):
        memory.idle_rounds, memory.queued = 0, None  # a waiting message joins the turn here


def stopped(thread: Thread, event: Event) -> None:
    if event.name == "StopFailure":
        failure = _FAILURES.get(event.error, Failure.OTHER)
        end(thread, seen.TurnReport("", TurnStatus.FAILED, None, failure, ends(event.words)))
        return
    words = "\n\n".join(filter(None, (thread.memory.answer, event.words)))
    waits = bool(event.background_tasks or event.session_crons or thread.memory.queued)
    report = seen.TurnReport("", TurnStatus.COMPLETED, last_words=ends(words), waits=waits)
    end(thread, replace(report, length=len(words)))


def end(thread: Thread, report: seen.TurnReport) -> None:
    watch = thread.watch
    if not (watch.turn and watch.running):
        return
    if abort := waiting.standing_abort(watch):
        report = replace(report, status=TurnStatus.INTERRUPTED, failure=None)
        thread.settle(abort.id, Delivery.DELIVERED)
    thread.tell(seen.TurnEnded(replace(report, id=watch.turn.id)))
