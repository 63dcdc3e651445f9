"""From one pane's screens, as they come, to turns and requests."""

import asyncio
import secrets
import time
from dataclasses import asdict, replace

from ....supervisor.model import observations as seen
from ....supervisor.model.enums import Delivery, Sight, TurnStatus
from ....supervisor.model.requests import Request, RequestKind
from ....supervisor.model.watch import Watch
from ....supervisor.watching.sources import UNSEEN_TURN
from .. import Observer
from ..sanitizing import digest, ends
from . import endings, layout, questions
from .backend import Backend, Capture
from .layout import Screen
from .memory import Memory
from .occupant import Occupant
from .text import letters, same_tail, squeezed

START_UP = 20  # seconds in which what a program prints before its first prompt is a banner
NO_PROMPT_PATIENCE = 6  # times the silence
KEPT_ENDINGS = 20
RECOGNISED = 200  # letters


class Follower:
    def __init__(
        self, occupant: Occupant, backend: Backend, observer: Observer, silence: float
    ) -> None:
        self.occupant, self.program, self.silence = occupant, occupant.program, silence
        self.backend, self._observer = backend, observer
        self.lock = asyncio.Lock()  # held for a look, and for the whole of a write
        self._stored = observer.recall(occupant.thread_id)
        self.memory = Memory(**self._stored or {})
        self.capture, self.screen = Capture(""), Screen((), None)
        self._earlier = self.screen
        self.printed_at = self._redrawing_until = 0.0
        self._stirred_at = self._redrawn_at = time.monotonic()
        self._looks = 0
        self._steady = self._in_command = self._doubt = False

    @property
    def watch(self) -> Watch:
        watch = self._observer.watch(self.occupant.thread_id)
        assert watch
        return watch

    @property
    def restless(self) -> bool:
        """Whether time alone may change what its screen means."""
        if self._doubt or not self._looks:
            return True
        watch = self._observer.watch(self.occupant.thread_id)
        return watch is None or (watch.running and not self.memory.request)

    @property
    def runs_command(self) -> bool:
        # A child may also be a server that runs on, so a better sign of waiting overrules it.
        fresh = self.occupant.children.difference(self.memory.residents)
        return bool(fresh) and not (self.program.known or self.screen.reads_a_line)

    def tell(self, observation: seen.Observation) -> None:
        self._observer.observe(self.occupant.thread_id, observation)

    def save(self) -> None:
        if (memory := asdict(self.memory)) != self._stored:
            self._observer.remember(self.occupant.thread_id, memory)
            self._stored = memory

    async def read(self) -> bool:
        """Take the screen in. False if it is not the agent's just now."""
        self.occupant.count_processes()  # first: a command's echo comes before its process
        capture = await self.backend.capture(self.occupant.pane.id)
        process = self.occupant.process
        self._doubt |= capture is None
        if capture is None or (process and not process.in_front()):
            return False
        before, now = self.screen, time.monotonic()
        if capture != self.capture:
            self.screen = layout.read(
                capture.text, self.program, capture.at_line_start, capture.width
            )
            self._redrawn_at = now
        resized = (capture.width, capture.height) != (self.capture.width, self.capture.height)
        self._steady = not resized
        if resized:
            self._redrawing_until = now + self.silence
        if self._looks and not resized and not same_tail(before.tail, self.screen.tail):
            self.printed_at = self._stirred_at = now
        self.capture, self._looks = capture, self._looks + 1
        self._earlier = before
        return True

    def think(self) -> None:
        """Tell the rules what the last screen means."""
        stored = self._stored
        try:
            with self._observer.together():
                self._think()
                self.save()
        except BaseException:
            self._stored, self.memory = stored, Memory(**stored or {})
            raise

    def last_report(self, capture: Capture | None) -> seen.TurnReport | None:
        """Of a turn that was not cut, although the agent has exited."""
        screen = layout.read(capture.text, self.program) if capture else self.screen
        if self.screen.closed:  # a full-screen program takes its words with it
            screen = self.screen
        lines = endings.new_words(screen, self.program, self.memory.settled, self.memory.ours)
        report = endings.report(self.watch.turn_id or "", lines, self.program, exited=True)
        whole = report.stated or screen.closed or (self.program.one_shot and capture)
        return report if whole else None

    def _think(self) -> None:
        memory, screen = self.memory, self.screen
        watch = self._observer.watch(self.occupant.thread_id)
        if watch is None or self._stored is None or watch.sight is Sight.GONE:
            self._take_baseline(watch)
        elif watch.sight is not Sight.LIVE:
            self.tell(seen.SightChanged(Sight.LIVE))
        self._doubt = False
        self._prove()
        self._follow_dialog()
        if not self.watch.running and not screen.dialog:
            self._look_for_a_turn()
        if self.watch.running:
            self._follow_questions()
            self._follow_turn()
        memory.had_box |= screen.typed is not None

    # ---- between turns ----

    def _take_baseline(self, watch: Watch | None) -> None:
        occupant, screen = self.occupant, self.screen
        # What it was doing when we last let go of it cannot be followed up.
        left = watch.turn if watch and watch.running else None
        turn = left and seen.TurnReport(left.id, TurnStatus.INTERRUPTED)
        if watch is None and (screen.working or self.program.one_shot):
            turn = seen.TurnReport(secrets.token_hex(6), TurnStatus.RUNNING, acted=True)
        elif watch is None and ((screen.dialog and screen.dialog.keys) or self._unanswered()):
            turn = UNSEEN_TURN
        self.tell(seen.Snapshot(Sight.LIVE, occupant.cwd, occupant.title, turn, baseline=True))
        self.tell(seen.Reach(pid=occupant.process.pid if occupant.process else None))
        self._settle()
        if screen.working or screen.dialog:  # its words so far are part of the coming ending
            self.memory.settled = ""
        if screen.typed is None and not self._starting():  # so a child is a command
            self.memory.residents = []

    def _unanswered(self) -> bool:
        """It may be in a command, for which not every program draws a sign of work."""
        message = layout.last_message(self.screen.lines, self.program)
        return message is not None and not any(self.screen.lines[message.stop :])

    def _starting(self) -> bool:
        process = self.occupant.process
        young = process is not None and time.time() - process.started_at < START_UP
        return young and not self.memory.had_box and not self.program.one_shot

    def _message(self) -> str | None:
        return endings.new_message(self.screen, self.program, self.memory.settled)

    def _look_for_a_turn(self) -> None:
        screen, memory = self.screen, self.memory
        if screen.working or (self.program.one_shot and self.watch.turn is None):
            self._begin()
        elif not self._has_news():
            # With text in the box, a child may be the command that it is about to echo.
            if screen.typed == "" or self._starting():
                memory.residents = sorted(self.occupant.children)
            elif self.runs_command and not memory.had_box:
                self._begin()
        elif self._is_no_turn():
            self._settle()
        elif not self.program.known or screen.closed or self._report().failure:
            # One look may have caught a redraw half-way.
            if self._steady and not same_tail(memory.settled, self._earlier.tail):
                self._begin()
            else:
                self._doubt = True

    def _is_no_turn(self) -> bool:
        """A banner, an empty line, or a command that the program carries out itself."""
        message = self._message()
        return self._starting() if message is None else message[:1] in ("", "/", "!")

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

    def _begin(self, ours: bool = False) -> None:
        turn_id = secrets.token_hex(6)
        self.tell(seen.TurnStarted(turn_id))
        self._stirred_at, self._in_command = time.monotonic(), False
        # An agent may also wake by itself, which must renew no grant.
        message = None if ours else self._message()
        if message and not message.startswith("[Threadwarden"):
            self.tell(seen.PersonSpoke(digest(turn_id)))

    def _settle(self) -> None:
        memory, tail = self.memory, self.screen.tail
        memory.settled, memory.residents = tail, sorted(self.occupant.children)
        memory.endings = [*memory.endings, digest(tail[-RECOGNISED:])][-KEPT_ENDINGS:]

    # ---- during a turn ----

    def _follow_turn(self) -> None:
        screen, now = self.screen, time.monotonic()
        if self._steady and not same_tail(self._earlier.tail, screen.tail):
            self.tell(seen.Activity(seen.Doing.PRINTING))
        if self.runs_command != self._in_command:
            self._in_command = self.runs_command
            doing = seen.Doing.STARTED_COMMAND if self._in_command else seen.Doing.TALKING
            self.tell(seen.Activity(doing, ends_command=not self._in_command))
        if screen.working or screen.dialog or self._in_command or self.program.one_shot:
            self._stirred_at = now
        elif self.memory.had_box and (screen.typed is None or self.holds_ours()):
            if now - max(self._stirred_at, self._redrawn_at) >= NO_PROMPT_PATIENCE * self.silence:
                self._end()
        elif now - self._stirred_at >= self.silence or (
            screen.closed and screen == self._earlier and self._has_news()
        ):
            self._end()

    def _report(self) -> seen.TurnReport:
        memory = self.memory
        lines = endings.new_words(self.screen, self.program, memory.settled, memory.ours)
        report = endings.report(self.watch.turn_id or "", lines, self.program)
        return replace(report, planning=self.screen.planning)

    def _follow_questions(self) -> None:
        screen, watch = self.screen, self.watch
        for question, answered in questions.asked(endings.unsettled(screen, self.memory.settled)):
            key = digest(watch.turn_id, squeezed(question.text))
            if answered and key in watch.requests:
                self.tell(seen.RequestClosed(key, answered=True))
            elif screen.asks and not answered:
                asked = Request(key, RequestKind.INPUT, watch.thread_id, questions=(question,))
                self.tell(seen.RequestOpened(replace(asked, blocking=False)))

    def _end(self) -> None:
        memory, report = self.memory, self._report()
        # Interrupted before its first word, Claude Code puts the message back into the box.
        taken_back = self.program.known and not report.last_words and self._message() is None
        if memory.abort or (taken_back and (self.screen.typed or not self.screen.closed)):
            report = replace(report, status=TurnStatus.INTERRUPTED, failure=None)
        if memory.abort:
            self.tell(seen.WriteSettled(memory.abort, Delivery.DELIVERED))
        memory.abort = ""
        self._settle()
        self.tell(seen.TurnEnded(report))

    # ---- what we typed ----

    def holds_ours(self) -> bool:
        """Whether the box shows our last message, or the end of it, and nothing else."""
        typed, ours = squeezed(self.screen.typed or ""), squeezed(self.memory.ours)
        if layout.FOLDED_PASTE.fullmatch(typed):
            return bool(ours)
        return bool(typed) and (typed == ours or (len(typed) > 80 and ours.endswith(typed)))

    def _prove(self) -> None:
        memory, screen = self.memory, self.screen
        if not memory.unproven or self.holds_ours() or screen.queued:
            return
        echo = "" if self.watch.running else squeezed(self._message() or "")
        if echo and echo[:10] not in squeezed(memory.ours) and not layout.FOLDED_PASTE.match(echo):
            self.tell(seen.WriteSettled(memory.unproven, Delivery.UNKNOWN, "not_taken"))
            memory.unproven = ""  # someone has sent a message of their own
        elif screen.working or screen.dialog or not same_tail(memory.settled, screen.tail):
            self.tell(seen.WriteSettled(memory.unproven, Delivery.DELIVERED))
            memory.unproven, self._stirred_at = "", time.monotonic()
            if not self.watch.running:
                self._begin(ours=True)

    # ---- dialogs ----

    def _follow_dialog(self) -> None:
        memory, dialog = self.memory, self.screen.dialog
        asked_anew = memory.answer and not same_tail(memory.answered_at, self.screen.tail)
        if memory.request and (not dialog or dialog.identity != memory.dialog or asked_anew):
            if not (memory.answer or self._steady):
                self._doubt = True  # a resize may have garbled it for a moment
                return
            if memory.answer:
                self.tell(seen.WriteSettled(memory.answer, Delivery.DELIVERED))
            self.tell(seen.RequestClosed(memory.request, answered=True))
            memory.request = memory.dialog = memory.answer = memory.answered_at = ""
            self._stirred_at = time.monotonic()
        if dialog is None or memory.request:
            return
        if not self._earlier.dialog or self._earlier.dialog.identity != dialog.identity:
            self._doubt = True  # it may be half drawn
            return
        if not self.watch.running:
            prompted = letters((self._message() or "/").partition("/")[0])
            if memory.had_box and not (dialog.keys or prompted):
                return  # a menu that someone has opened
            self._begin()
        memory.dialog, memory.request = dialog.identity, f"screen:{secrets.token_hex(6)}"
        text = ends(dialog.text)
        request = Request(
            memory.request,
            dialog.kind,
            self.occupant.thread_id,
            text,
            complete=dialog.complete and text == dialog.text,
            keyboard_only=dialog.keys is None,
        )
        self.tell(seen.RequestOpened(request))
