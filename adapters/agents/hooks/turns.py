"""Where a hooked thread's turns begin and end."""

from dataclasses import replace

from ....supervisor import observations as seen
from ....supervisor.sources import UNSEEN_TURN, own_turn_id
from ....supervisor.vocabulary import Delivery, Sight, TurnStatus
from ....supervisor.watch import Watch
from ..telling import digest, ends
from ..transcripts.claude import failure_of
from .events import Event
from .thread import Thread

_NOT_A_PERSON = ("<task-notification>", "[Threadwarden ")


def _next_id(watch: Watch | None, turn: str | None) -> str:
    """The rules see each continuation as a turn, though the agent keeps its id for it."""
    last, _, part = ((watch and watch.turn_id) or "").partition("+")
    turn = turn or last or "turn"
    return f"{turn}+{int(part or 0) + 1}" if turn == last else turn


def is_a_persons(event: Event) -> bool:
    return event.name == "UserPromptSubmit" and not event.prompt.startswith(_NOT_A_PERSON)


def is_known(watch: Watch | None, event: Event) -> bool:
    """Whether the rules have heard of the event's turn, maybe from another source."""
    if watch is None or watch.turn_id is None or watch.sight is Sight.FOREIGN:
        return False
    if event.turn is None:
        return event.name != "UserPromptSubmit"
    return event.turn == own_turn_id(watch)


def first_heard(watch: Watch | None, event: Event) -> seen.TurnReport | None:
    """A new turn must come in one step with its thread.

    Alone, the thread would page its last turn again, and its files would pass as the owner's.
    """
    if watch is None and (event.agent_id or event.waker):
        return UNSEEN_TURN
    if not event.of_a_turn or is_known(watch, event):
        return None
    # A thread that was forgotten has no watch, yet its last turn's id must not be given again.
    turn = event.turn or (None if watch else digest(event.id))
    return seen.TurnReport(
        _next_id(watch, turn),
        TurnStatus.RUNNING,
        person_messages=(digest(event.id),) if is_a_persons(event) else (),
        acted=event.name != "UserPromptSubmit",  # we cannot know that it has not
    )


def begin(thread: Thread, event: Event | None = None) -> None:
    memory, turn_id = thread.memory, _next_id(thread.watch, event and event.turn)
    turn = turn_id.partition("+")[0]
    if event and turn != memory.turn:
        memory.transcript, memory.turn_offset = event.transcript_path, event.transcript_size
    memory.turn, memory.answer, memory.unbidden = turn, "", event is None
    thread.tell(seen.TurnStarted(turn_id))


def _is_new(thread: Thread, event: Event) -> bool:
    return thread.watch.turn is None or event.turn not in (None, thread.memory.turn)


def prompted(thread: Thread, event: Event, begun: bool) -> None:
    """`begun` says that its turn came with the thread."""
    memory, posted = thread.memory, thread.memory.posted
    ours = posted is not None and posted.heading in event.prompt
    by_person = not ours and is_a_persons(event)
    joins = thread.watch.running and not _is_new(thread, event)
    if begun:
        memory.unbidden = not by_person
    elif not joins or (by_person and thread.abort):
        begin(thread, event)
        memory.queued, memory.unbidden = None, not by_person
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
    elif not watch.running and not thread.abort and watch.turn:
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
        failure = failure_of(event.error, event.words)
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
    if abort := thread.abort:
        report = replace(report, status=TurnStatus.INTERRUPTED, failure=None)
        thread.settle(abort.id, Delivery.DELIVERED)
    thread.tell(seen.TurnEnded(replace(report, id=watch.turn.id)))
