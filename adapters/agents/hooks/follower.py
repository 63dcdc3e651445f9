"""Following one hooked thread: each hook in turn, and a regular look for what fires none."""

import time

from ....supervisor.model import observations as seen
from ....supervisor.model.commands import Write
from ....supervisor.model.enums import CONTROLS, Action, Capability, Delivery, Sight, TurnStatus
from ....supervisor.watching import hook_waits
from ....supervisor.writing import acknowledgements
from ....templates.words import say
from ..transcripts import asking
from ..transcripts.tools import SLEEPS
from . import dialog, notifications, tools, turns
from .calls import Call
from .control import Control
from .events import Event
from .output import Output
from .process import AgentProcess, Seat
from .prompts import Prompts
from .thread import Memory, Thread
from .transcript import Transcript

BASELINE_WAIT = 10
_BY_ITS_OWNER = ("prompt_input_exit", "clear", "logout", "resume")


class Follower:
    def __init__(self, thread: Thread) -> None:
        self.thread, self.control, self._prompts = thread, Control(thread), Prompts(thread)
        self.exited = False
        self._exiting = False  # the transcript may still lack the reason
        self._before_baseline: list[tuple[Event, Call, float]] = []
        self._transcript, self._output = Transcript(thread), Output(thread)

    @property
    def busy(self) -> bool:
        watch = self.thread.watch
        expecting = self.control.busy or self._prompts.busy
        return watch.running or watch.blocked or self.exited or expecting

    # ---- hooks ----

    def hear(self, event: Event, call: Call, first: bool) -> None:
        """`first` says that the rules have just been told how the event's turn stands."""
        thread, memory = self.thread, self.thread.memory
        if event.waker:
            self.control.keep_waker(call)
        elif event.rejoined:
            if not self.control.halts(event, call):
                self._prompts.open(event, call)
        elif event.id != memory.last_event:  # a crash can leave a handled event's file behind
            if event.name in ("UserPromptSubmit", "SessionEnd") or memory.unheard:
                self._read_transcript()
                turns.hear_prompt(thread)
            if event.name == "Stop" and not event.agent_id:
                self._listen_for_acknowledgement(event)
            self._route(event, call, first)
            if not event.name.endswith("ToolUse"):
                memory.last_event = event.id
        self.reconsider()
        thread.save()

    def _route(self, event: Event, call: Call, first: bool) -> None:
        thread = self.thread
        if event.of_a_turn:
            self.control.wake()
        match event.name:
            case "UserPromptSubmit" if not event.agent_id:
                turns.prompted(thread, event, begun=first and thread.watch.running)
                if turns.is_a_persons(event):
                    self._prompts.keyboard_free()
            case "PreToolUse":
                turns.working(thread, event)
                if call.open and hook_waits.for_baseline(thread.rules):
                    self._before_baseline.append((event, call, time.monotonic() + BASELINE_WAIT))
                    call.hold(lambda _: self.reconsider())
                else:
                    self._before_tool(event, call)
            case "PermissionRequest" | "Elicitation":
                turns.working(thread, event)
                if not self.control.halts(event, call):
                    self._prompts.open(event, call)
            case "PostToolUse" | "PostToolUseFailure":
                turns.working(thread, event)
                self._prompts.tool_ended(event)
                thread.tell(tools.finished(event, self._transcript.has_failed(event)))
                for request in tools.mid_turn(event):
                    thread.tell(seen.RequestOpened(request))
                if not self.control.halts(event, call):
                    self.control.steers(event, call)
            case "ElicitationResult":
                self._prompts.tool_ended(event)
            case "Stop" | "StopFailure" if not event.agent_id:
                if not first:  # or an ending that another source has told would count twice
                    turns.working(thread, event)
                aborted = thread.abort or event.name != "Stop"
                if aborted or not self.control.steers(event, call, lambda: self._stop(event, call)):
                    self._stop(event, call)
            case "Interrupt" if not event.agent_id:
                turns.interrupted(thread, event)
            case "Interrupt":
                self._prompts.keyboard_free(event.origin)
            case "Notification":
                self._notified(event)
            case "SessionEnd" if event.reason in _BY_ITS_OWNER or not thread.watch.running:
                self._exit(by_owner=event.reason in _BY_ITS_OWNER)
            case "SessionEnd":
                self._exiting = True

    def _listen_for_acknowledgement(self, stop: Event) -> None:
        """The transcript is not read once the turn is over, and its last words are cut short."""
        if any(write.awaits_acknowledgement for write in self.thread.watch.writes):
            self._read_transcript()
            if said := acknowledgements.candidate(stop.words):
                self.thread.tell(seen.Said(said))

    def _before_tool(self, event: Event, call: Call) -> None:
        self._prompts.tool_begins(event)
        if self.control.halts(event, call):
            return
        self.thread.tell(tools.started(event))
        if event.tool_name == tools.SHELL:
            self._output.begins(event.at)
        if event.tool_name != tools.SHELL and hook_waits.for_baseline(self.thread.rules):
            self.thread.tell(tools.finished(event))  # the baseline may hold what it writes
        if event.tool_name == asking.CODEX_QUESTION:  # it has no PermissionRequest
            self._prompts.open(event, call)
        elif event.tool_name in SLEEPS and not event.agent_id:
            self.control.sleeps(event, call)

    def _stop(self, event: Event, call: Call) -> None:
        self._prompts.look()
        self._read_transcript()
        turns.stopped(self.thread, event, self._transcript.report())
        self.control.turn_over(event, call)

    def _notified(self, event: Event) -> None:
        thread, kind = self.thread, event.notification_type
        if thread.watch.blocked:
            return
        if kind == notifications.IDLE:
            # Hooks of an older installation show no other trace of an Esc before the first word.
            self._read_transcript()
            turns.end(thread, seen.TurnReport("", TurnStatus.INTERRUPTED))
        elif notifications.needs_the_keyboard(kind, dialog.waits(event)):
            self._prompts.open(event, Call())

    # ---- what fires no hook ----

    def look(self) -> None:
        process = self.thread.memory.process
        gone = self._exiting or (process is not None and not process.alive())
        self._read_transcript()
        if gone:
            self._exit(by_owner=False)
        else:
            self._prompts.look()
            self._output.look()
        self.reconsider()
        self.thread.save()

    def move(self, pid: int, process: AgentProcess, seat: Seat) -> None:
        """Two processes have the session open, and the other one has taken its turn."""
        memory = self.thread.memory
        memory.pid, memory.process, memory.seat = pid, process, seat
        self.control.let_all_go()

    def go_back_to(self, stored: Memory) -> None:
        vars(self.thread.memory).update(vars(stored))
        self.exited, self._transcript = False, Transcript(self.thread)

    def note_exit(self) -> None:
        self._exiting = True

    def _read_transcript(self) -> None:
        if self._transcript.read():
            self.control.expect_waker()

    def _exit(self, by_owner: bool) -> None:
        thread, watch = self.thread, self.thread.watch
        self.exited = True
        status = TurnStatus.INTERRUPTED if by_owner else TurnStatus.UNFINISHED
        seen_it_all = by_owner and not watch.end
        thread.tell(seen.SightChanged(Sight.GONE if seen_it_all else Sight.UNLOADED))
        thread.tell(seen.Reach(CONTROLS))
        turns.end(thread, seen.TurnReport("", status))
        self.let_all_go()

    def let_all_go(self) -> None:
        self._prompts.close_all()
        self.control.let_all_go()
        for _, call, _ in self._before_baseline:
            call.release()

    # ---- after every change ----

    def reconsider(self) -> None:
        thread, watch = self.thread, self.thread.watch
        if self.exited:
            return
        while self._before_baseline:
            event, call, deadline = self._before_baseline[0]
            if call.open and hook_waits.for_baseline(thread.rules) and time.monotonic() < deadline:
                break
            del self._before_baseline[0]
            call.held = False
            self._before_tool(event, call)
            if not call.held:
                call.release()
        self._prompts.reconsider(self.control.hooks_may_return)
        self.control.reconsider()
        lacks = set[Capability]()
        if not (watch.running or self.control.can_start_turn):
            lacks.add(Capability.START_TURN)
        if self.control.asleep:
            lacks.add(Capability.STEER)
        if self._prompts.stuck_at_keyboard:
            lacks.add(Capability.ABORT)  # no hook fires until someone answers
        pid = thread.memory.process and thread.memory.process.pid
        if (lacks, pid) != (set(watch.lacks), watch.pid):
            thread.tell(seen.Reach(frozenset(lacks), pid))

    # ---- writes ----

    async def send(self, write: Write, text: str) -> Delivery:
        if write.answer and write.sent_as is not Action.ANSWER:
            text = say(
                "answers.mid_turn" if write.answer.request.mid_turn else "agent.reply", write=write
            )
        match write.sent_as:
            case Action.STEER:
                self.control.steer(write, text)
            case Action.CONTINUE:
                await self.control.start_turn(write, text)
            case Action.ANSWER:
                await self._prompts.answer(write, lambda: self.control.hooks_may_return)
            case Action.ABORT:
                return self._abort()
        return Delivery.ACCEPTED

    def _abort(self) -> Delivery:
        thread, process = self.thread, self.thread.memory.process
        self._prompts.look(now=True)
        for event, call in [*self._prompts.take_calls(), *self.control.take_calls()]:
            self.control.halts(event, call)
        if not thread.watch.running:
            return Delivery.DELIVERED
        # No hook can end a Codex turn, and only `codex exec` survives a Ctrl-C.
        if process and not thread.claude and thread.memory.seat is Seat.HEADLESS:
            process.interrupt()
        return Delivery.ACCEPTED
