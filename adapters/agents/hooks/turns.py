"""Where a hooked thread's turns begin and end."""

from dataclasses import replace

from ....supervisor.model import observations as seen
from ....supervisor.model.enums import Delivery, Sight, TurnStatus
from ....supervisor.model.watch import Watch
from ....supervisor.watching.sources import UNSEEN_TURN, own_turn_id
from ..sanitizing import digest, ends
from ..transcripts import asking
from ..transcripts.claude import failure_of
from ..transcripts.shapes import name, tables
from .events import Event
from .thread import Prompt, Thread

_NOT_A_PERSON = ("<task-notification>", "[Threadwarden ")
_BY_PEOPLE = ("", "user", "sdk")  # Claude Code names a prompt's source only for some accounts


def _next_id(watch: Watch | None, turn: str | None) -> str:
    """The rules see each continuation as a turn, though the agent keeps its id for it."""
    last, _, part = ((watch and watch.turn_id) or "").partition("+")
    turn = turn or last or "turn"
    return f"{turn}+{int(part or 0) + 1}" if turn == last else turn


def is_a_persons(event: Event) -> bool:
    """As far as the event itself shows."""
    typed = event.cause in _BY_PEOPLE and not event.prompt.startswith(_NOT_A_PERSON)
    return event.name == "UserPromptSubmit" and typed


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
    for key in asking.answered(event.prompt):
        thread.tell(seen.RequestClosed(key, answered=True))
    ours = posted is not None and posted.heading in event.prompt
    by_person = not ours and is_a_persons(event)
    joins = thread.watch.running and not _is_new(thread, event)
    scheduled = name(event.prompt) in memory.crons
    if begun:
        memory.unbidden = not by_person
    elif joins and scheduled:
        return
    elif not joins or (by_person and thread.abort):
        begin(thread, event)
        memory.queued, memory.unbidden = None, not by_person
        if by_person and thread.claude and event.transcript_path and not event.cause:
            memory.unheard = Prompt(digest(event.id), not scheduled)
            return
    elif by_person and thread.claude:
        memory.queued = digest(event.id)
    if posted and ours:
        memory.posted = None
        thread.settle(posted.write_id, Delivery.DELIVERED)
    elif by_person:
        memory.idle_rounds = 0
        thread.tell(seen.PersonSpoke(digest(event.id)))


def hear_prompt(thread: Thread, by_person: bool | None = None) -> None:
    """None if the agent has gone on, and its transcript has still not said."""
    memory, prompt = thread.memory, thread.memory.unheard
    if prompt is None:
        return
    by_person = prompt.seems_a_persons if by_person is None else by_person
    memory.unheard, memory.unbidden = None, not by_person
    if by_person:
        memory.idle_rounds = 0
        thread.tell(seen.PersonSpoke(prompt.digest))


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


def stopped(thread: Thread, event: Event, read: seen.TurnReport | None) -> None:
    """`read` is from the transcript: Codex's hooks show neither a plan nor its mode."""
    if event.name == "StopFailure":
        failure = failure_of(event.error, event.words)
        end(thread, seen.TurnReport("", TurnStatus.FAILED, None, failure, ends(event.words)))
        return
    thread.memory.crons = [name(cron.get("prompt")) for cron in tables(event.session_crons)]
    words = "\n\n".join(filter(None, (thread.memory.answer, event.words)))
    waits = bool(event.background_tasks or event.session_crons or thread.memory.queued)
    report = seen.TurnReport("", TurnStatus.COMPLETED, last_words=ends(words), waits=waits)
    planning = event.permission_mode == "plan" if thread.claude else bool(read and read.planning)
    plan = read.plan if read else ""
    end(thread, replace(report, length=len(words), plan=plan, planning=planning))


def interrupted(thread: Thread, event: Event) -> None:
    """Only its owner knows of it already. A plugin or another session can stop a turn too."""
    if not _is_new(thread, event):
        by_owner = event.cause in _BY_PEOPLE
        end(
            thread,
            seen.TurnReport("", TurnStatus.INTERRUPTED if by_owner else TurnStatus.UNFINISHED),
        )


def end(thread: Thread, report: seen.TurnReport) -> None:
    watch = thread.watch
    if not (watch.turn and watch.running):
        return
    if abort := thread.abort:
        report = replace(report, status=TurnStatus.INTERRUPTED, failure=None)
        thread.settle(abort.id, Delivery.DELIVERED)
    thread.tell(seen.TurnEnded(replace(report, id=watch.turn.id)))
