"""Follows one pane's agent: compares each screen with the last, and reports turns and requests."""

import asyncio
import secrets
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace

from ....supervisor.model import observations as seen
from ....supervisor.model.enums import Delivery, Sight, TurnStatus
from ....supervisor.model.requests import Request, RequestKind
from ....supervisor.model.watch import Watch
from ....supervisor.watching.sources import UNSEEN_TURN
from .. import Observer
from ..sanitizing import digest, ends
from . import dialogs, endings
from .backend import Backend, Capture, Unreachable
from .processes import PaneAgent
from .screen import FOLDED_PASTE, Screen, last_message, letters, parse, same_tail, squeezed

START_UP = 20  # seconds in which what a program prints before its first prompt is a banner
START_SLACK = 2  # seconds by which a process's start time may be early
NO_PROMPT_PATIENCE = 6  # times `silence`, after which a turn with no prompt in sight ends
KEPT_ENDINGS = 20
RECOGNISED = 200  # letters by which an earlier ending is recognised


@dataclass
class Memory:
    """What is stored, under these names, so that a restart pages and answers nothing twice."""

    settled: str = ""  # the conversation's last letters, when it last stood still
    endings: list[str] = field(default_factory=list)  # digests of earlier values of `settled`
    had_box: bool = False  # the program has shown an input box
    residents: list[int] = field(default_factory=list)  # pids of children that are no commands
    ours: str = ""  # the last message that we typed
    unproven: str = ""  # that message's write, until the screen shows that the agent took it
    abort: str = ""  # the write for which the interrupt key was pressed
    dialog: str = ""  # the identity of the open dialog
    request: str = ""  # the key of that dialog's request
    answer: str = ""  # the write that answered it
    answered_at: str = ""  # the conversation's last letters at that time


def recall(observer: Observer, thread_id: str) -> Memory:
    return Memory(**observer.recall(thread_id) or {})


class Follower:
    def __init__(
        self, agent: PaneAgent, backend: Backend, observer: Observer, silence: float
    ) -> None:
        self.agent, self.thread_id, self.program = agent, agent.thread_id, agent.program
        self.backend, self._observer, self.silence = backend, observer, silence
        self.lock = asyncio.Lock()  # held for a read, and for the whole of a write
        self.memory = recall(observer, self.thread_id)
        self.capture = Capture("")
        self.screen = self._previous = Screen((), None)
        self.printed_at = self._redrawing_until = 0.0
        self._active_at = self._redrawn_at = time.monotonic()
        self._has_read = self._same_size = self._in_command = False
        self._read_again = False  # the last screen was in doubt

    @property
    def watch(self) -> Watch:
        watch = self._observer.watch(self.thread_id)
        assert watch
        return watch

    @property
    def needs_polling(self) -> bool:
        """Whether time alone may change what the screen means."""
        if self._read_again or not self._has_read:
            return True
        watch = self._observer.watch(self.thread_id)
        return watch is None or (watch.running and not self.memory.request)

    @property
    def runs_command(self) -> bool:
        # A child may also be a server that runs on, so a better sign of waiting overrules it.
        fresh = self.agent.children.difference(self.memory.residents)
        return bool(fresh) and not (self.program.known or self.screen.reads_a_line)

    def observe(self, observation: seen.Observation) -> None:
        self._observer.observe(self.thread_id, observation)

    def save(self) -> None:
        if (memory := asdict(self.memory)) != self._observer.recall(self.thread_id):
            self._observer.remember(self.thread_id, memory)

    async def read(self) -> bool:
        """Captures and parses the screen. Returns False if it is not the agent's just now."""
        self.agent.list_processes()  # first: a command's echo comes before its process
        capture = await self.backend.capture(self.agent.pane.id)
        process = self.agent.process
        self._read_again |= capture is None
        if capture is None or (process and not process.in_front()):
            return False
        shown, before, now = self.capture, self.screen, time.monotonic()
        if capture != shown:
            self.screen, self._redrawn_at = parse(capture, self.program), now
        self._same_size = (capture.width, capture.height) == (shown.width, shown.height)
        if not self._same_size:
            self._redrawing_until = now + self.silence
        elif self._has_read and not same_tail(before.tail, self.screen.tail):
            self.printed_at = self._active_at = now
        self.capture, self._previous, self._has_read = capture, before, True
        return True

    def interpret(self) -> None:
        """Tells the rules what the last screen means. If that fails, the memory is rolled back."""
        try:
            with self._observer.together():
                self._interpret()
                self.save()
        except BaseException:
            self.memory = recall(self._observer, self.thread_id)
            raise

    async def last_report(self) -> seen.TurnReport | None:
        """The report of the last turn of an agent that has exited, unless the exit cut it short."""
        capture, screen = None, self.screen
        with suppress(Unreachable):
            capture = await self.backend.capture(self.agent.pane.id)
        if capture and not screen.closed:  # a full-screen program takes its words with it
            screen = parse(Capture(capture.text), self.program)
        report = self._report(screen, exited=True)
        whole = report.stated or screen.closed or (self.program.one_shot and capture)
        return report if whole else None

    def _interpret(self) -> None:
        memory, screen = self.memory, self.screen
        watch = self._observer.watch(self.thread_id)
        if watch is None or watch.sight is Sight.GONE or not self._observer.recall(self.thread_id):
            self._take_baseline(watch)
        elif watch.sight is not Sight.LIVE:
            self.observe(seen.SightChanged(Sight.LIVE))
        self._read_again = False
        self._check_delivery()
        self._follow_dialog()
        if not self.watch.running and not screen.dialog:
            self._look_for_a_turn()
        if self.watch.running:
            self._follow_questions()
            self._follow_turn()
        memory.had_box |= screen.typed is not None

    # ---- between turns ----

    def _take_baseline(self, watch: Watch | None) -> None:
        agent, screen = self.agent, self.screen
        title = f"{self.program.name} in {agent.pane.title}"
        # A turn that ran when we stopped following the agent cannot be picked up again.
        left = watch.turn if watch and watch.running else None
        turn = left and seen.TurnReport(left.id, TurnStatus.INTERRUPTED)
        missed = watch is None and self._missed_a_turn()
        if watch is None and (screen.working or self.program.one_shot or missed):
            turn = seen.TurnReport(secrets.token_hex(6), TurnStatus.RUNNING, acted=True)
        elif watch is None and ((screen.dialog and screen.dialog.keys) or self._owes_reply()):
            turn = UNSEEN_TURN
        self.observe(seen.Snapshot(Sight.LIVE, agent.cwd, title, turn, baseline=True))
        self.observe(seen.Reach(pid=agent.process.pid if agent.process else None))
        self._settle()
        if screen.working or screen.dialog or missed:  # its words so far are part of the ending
            self.memory.settled = ""
        if screen.typed is None and not self._is_starting_up():
            self.memory.residents = []  # with no input box, each child is a command

    def _missed_a_turn(self) -> bool:
        """Whether the screen shows a turn that we were to watch, but were down or too slow for."""
        agent, attached_at = self.agent, self._observer.last_attached_at()
        if not (agent.process and attached_at) or agent.passed_over or self.program.resumes:
            return False
        new = agent.process.started_at > attached_at - START_SLACK
        return new and self._new_message() is not None and not self._is_no_turn()

    def _owes_reply(self) -> bool:
        """Whether the last message has no reply. Not every program shows that a command runs."""
        message = last_message(self.screen.lines, self.program)
        return message is not None and not any(self.screen.lines[message.stop :])

    def _is_starting_up(self) -> bool:
        process = self.agent.process
        young = process is not None and time.time() - process.started_at < START_UP
        return young and not self.memory.had_box and not self.program.one_shot

    def _new_message(self) -> str | None:
        return endings.new_message(self.screen, self.program, self.memory.settled)

    def _look_for_a_turn(self) -> None:
        screen, memory = self.screen, self.memory
        if screen.working or (self.program.one_shot and self.watch.turn is None):
            self._begin_turn()
        elif not self._has_news():
            # With text in the box, a child may be a command whose echo is still to come.
            if screen.typed == "" or self._is_starting_up():
                memory.residents = sorted(self.agent.children)
            elif self.runs_command and not memory.had_box:
                self._begin_turn()
        elif self._is_no_turn():
            self._settle()
        elif not self.program.known or screen.closed or self._report(screen).failure:
            # One capture may have caught a redraw half-way.
            if self._same_size and not same_tail(memory.settled, self._previous.tail):
                self._begin_turn()
            else:
                self._read_again = True

    def _is_no_turn(self) -> bool:
        """Whether what is new is a banner, an empty line, or one of the program's own commands."""
        message = self._new_message()
        return self._is_starting_up() if message is None else message[:1] in ("", "/", "!")

    def _has_news(self) -> bool:
        settled, tail = self.memory.settled, self.screen.tail
        if same_tail(settled, tail):
            return False
        resized = time.monotonic() < self._redrawing_until
        if resized and tail[-40:] == settled[-40:] and not tail.startswith(settled):
            self._settle()
            return False
        end = tail[-RECOGNISED:]  # someone may have scrolled back
        return end not in settled[:-1] and digest(end) not in self.memory.endings[:-1]

    def _begin_turn(self, ours: bool = False) -> None:
        turn_id = secrets.token_hex(6)
        self.observe(seen.TurnStarted(turn_id))
        self._active_at, self._in_command = time.monotonic(), False
        # An agent may also wake by itself, which must renew no grant.
        message = None if ours else self._new_message()
        if message and not message.startswith("[Threadwarden"):
            self.observe(seen.PersonSpoke(digest(turn_id)))
        if not (ours or self._owes_reply()):  # or a new baseline would take its work as the owner's
            self.observe(seen.Activity(seen.Doing.PRINTING))

    def _settle(self) -> None:
        """Marks all that is on the screen, and every child process, as no longer new."""
        memory, tail = self.memory, self.screen.tail
        memory.settled, memory.residents = tail, sorted(self.agent.children)
        memory.endings = [*memory.endings, digest(tail[-RECOGNISED:])][-KEPT_ENDINGS:]

    # ---- during a turn ----

    def _follow_turn(self) -> None:
        screen, now = self.screen, time.monotonic()
        if self._same_size and not same_tail(self._previous.tail, screen.tail):
            self.observe(seen.Activity(seen.Doing.PRINTING))
        if self.runs_command != self._in_command:
            self._in_command = self.runs_command
            doing = seen.Doing.STARTED_COMMAND if self._in_command else seen.Doing.TALKING
            self.observe(seen.Activity(doing, ends_command=not self._in_command))
        if screen.working or screen.dialog or self._in_command or self.program.one_shot:
            self._active_at = now
        elif self.memory.had_box and (screen.typed is None or self.box_holds_ours()):
            if now - max(self._active_at, self._redrawn_at) >= NO_PROMPT_PATIENCE * self.silence:
                self._end_turn()
        elif now - self._active_at >= self.silence or (
            screen.closed and screen == self._previous and self._has_news()
        ):
            self._end_turn()

    def _report(self, screen: Screen, exited: bool = False) -> seen.TurnReport:
        lines = endings.new_words(screen, self.program, self.memory.settled, self.memory.ours)
        return endings.report(self.watch.turn_id or "", lines, self.program, exited)

    def _follow_questions(self) -> None:
        screen, watch = self.screen, self.watch
        lines = endings.new_lines(screen, self.memory.settled)
        for question, answered in dialogs.mid_turn_questions(lines):
            key = digest(watch.turn_id, squeezed(question.text))
            if answered and key in watch.requests:
                self.observe(seen.RequestClosed(key, answered=True))
            elif screen.asks and not answered:
                asked = Request(key, RequestKind.INPUT, watch.thread_id, questions=(question,))
                self.observe(seen.RequestOpened(replace(asked, blocking=False)))

    def _end_turn(self) -> None:
        memory = self.memory
        report = replace(self._report(self.screen), planning=self.screen.planning)
        # Interrupted before its first word, Claude Code puts the message back into the box.
        taken_back = self.program.known and not report.last_words and self._new_message() is None
        if memory.abort or (taken_back and (self.screen.typed or not self.screen.closed)):
            report = replace(report, status=TurnStatus.INTERRUPTED, failure=None)
        if memory.abort:
            self.observe(seen.WriteSettled(memory.abort, Delivery.DELIVERED))
        memory.abort = ""
        self._settle()
        self.observe(seen.TurnEnded(report))

    # ---- what we typed ----

    def box_holds_ours(self) -> bool:
        """Whether the box shows our last message, or the end of it, and nothing else."""
        typed, ours = squeezed(self.screen.typed or ""), squeezed(self.memory.ours)
        if FOLDED_PASTE.fullmatch(typed):
            return bool(ours)
        return bool(typed) and (typed == ours or (len(typed) > 80 and ours.endswith(typed)))

    def _check_delivery(self) -> None:
        memory, screen = self.memory, self.screen
        if not memory.unproven or self.box_holds_ours() or screen.queued:
            return
        echo = "" if self.watch.running else squeezed(self._new_message() or "")
        if echo and echo[:10] not in squeezed(memory.ours) and not FOLDED_PASTE.match(echo):
            self.observe(seen.WriteSettled(memory.unproven, Delivery.UNKNOWN, "not_taken"))
            memory.unproven = ""  # someone has sent a message of their own
        elif screen.working or screen.dialog or not same_tail(memory.settled, screen.tail):
            self.observe(seen.WriteSettled(memory.unproven, Delivery.DELIVERED))
            memory.unproven, self._active_at = "", time.monotonic()
            if not self.watch.running:
                self._begin_turn(ours=True)

    # ---- dialogs ----

    def _follow_dialog(self) -> None:
        memory, dialog = self.memory, self.screen.dialog
        asked_anew = memory.answer and not same_tail(memory.answered_at, self.screen.tail)
        if memory.request and (not dialog or dialog.identity != memory.dialog or asked_anew):
            if not (memory.answer or self._same_size):
                self._read_again = True  # a resize may have garbled it for a moment
                return
            if memory.answer:
                self.observe(seen.WriteSettled(memory.answer, Delivery.DELIVERED))
            self.observe(seen.RequestClosed(memory.request, answered=True))
            memory.request = memory.dialog = memory.answer = memory.answered_at = ""
            self._active_at = time.monotonic()
        if dialog is None or memory.request:
            return
        if not self._previous.dialog or self._previous.dialog.identity != dialog.identity:
            self._read_again = True  # it may be half drawn
            return
        if not self.watch.running:
            prompted = letters((self._new_message() or "/").partition("/")[0])
            if memory.had_box and not (dialog.keys or prompted):
                return  # a menu that someone has opened
            self._begin_turn()
        memory.dialog, memory.request = dialog.identity, f"screen:{secrets.token_hex(6)}"
        text = ends(dialog.text)
        request = Request(
            memory.request,
            dialog.kind,
            self.thread_id,
            text,
            complete=dialog.complete and text == dialog.text,
            keyboard_only=dialog.keys is None,
        )
        self.observe(seen.RequestOpened(request))
