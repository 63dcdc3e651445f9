"""Follows one hooked thread: handles each of its hooks, and polls for what fires none."""

import time

from ....supervisor.model import observations as seen
from ....supervisor.model.commands import Write
from ....supervisor.model.enums import CONTROLS, Action, Capability, Delivery, Sight, TurnStatus
from ....supervisor.watching import hook_waits
from ....supervisor.writing import deltas
from ....templates.words import say
from .. import asking, plans
from ..sanitizing import gist, table, text
from ..transcripts.claude import shows_dialog
from ..transcripts.tools import SLEEPS
from .approvals import Approvals
from .calls import Call
from .events import DIALOG_NOTIFICATIONS, IDLE_NOTIFICATION, IGNORED_NOTIFICATIONS, SHELL, Event
from .process import AgentProcess, Mode
from .thread import HOOK_LAG, Thread
from .writes import Writes

BASELINE_WAIT = 10
OUTPUT_POLL_EVERY = 15
_ENDED_BY_OWNER = ("prompt_input_exit", "clear", "logout", "resume")


class Follower:
    def __init__(self, thread: Thread) -> None:
        self.thread, self.writes, self._approvals = thread, Writes(thread), Approvals(thread)
        self.exiting = False  # the next poll ends it, when the transcript may have the reason
        self._awaiting_baseline: list[Call] = []
        self._command_began_at = self._output_polled_at = 0.0
        self._output_size = 0

    @property
    def busy(self) -> bool:
        """Whether the thread needs a poll in every round."""
        thread = self.thread
        just_ended = time.monotonic() < thread.hooks_due_by + HOOK_LAG
        expecting = just_ended or bool(self.writes.held_stop) or self._approvals.awaits_proof
        return thread.watch.running or thread.watch.blocked or thread.exited or expecting

    # ---- calls from hooks ----

    def admit(self, event: Event) -> bool:
        """Whether to handle the event. If two processes share a session, the one at work wins."""
        memory = self.thread.memory
        if memory.pid == event.pid:
            return True
        process, mode = AgentProcess.behind(event, self.thread.watch.source)
        if memory.process and memory.process.alive():
            if not (process and event.of_a_turn):
                return not (event.name.startswith("Session") or (process and not event.agent_id))
            memory.pid, memory.process, memory.mode = event.pid, process, mode
            self.writes.release_all()
        elif process or event.name == "SessionStart":  # the session was resumed
            self.exiting = True
            self.poll()
        return True

    def handle(self, call: Call, first: bool) -> None:
        """`first` says that the thread's first snapshot has just told of the event's turn."""
        thread, memory, event = self.thread, self.thread.memory, call.event
        if event.waker:
            self.writes.hold_waker(call)
        elif event.rejoined:
            if not self.writes.enforce_abort(call):
                self._approvals.open(call)
        elif event.id != memory.last_event:  # a crash can leave a handled event's file behind
            if event.name in ("UserPromptSubmit", "SessionEnd") or memory.unattributed:
                thread.read_transcript()
                thread.attribute_prompt()
            if event.name == "Stop" and not event.agent_id:
                self._look_for_acknowledgement(event)
            if event.of_a_turn:
                self.writes.end_sleep()
            self._route(call, first)
            if not event.name.endswith("ToolUse"):
                memory.last_event = event.id
        self.refresh()
        thread.save()

    def _route(self, call: Call, first: bool) -> None:
        thread, event = self.thread, call.event
        match event.name:
            case "UserPromptSubmit" if not event.agent_id:
                thread.prompted(event, begun=first and thread.watch.running)
                if event.by_person:
                    self._approvals.dialogs_closed()
            case "PreToolUse":
                thread.working(event)
                if call.open and hook_waits.for_baseline(thread.rules):
                    self._awaiting_baseline.append(call)
                    call.deadline = time.monotonic() + BASELINE_WAIT
                    call.hold(lambda _: self.refresh())
                else:
                    self._before_tool(call)
            case "PermissionRequest" | "Elicitation":
                thread.working(event)
                if not self.writes.enforce_abort(call):
                    self._approvals.open(call)
            case "PostToolUse" | "PostToolUseFailure":
                thread.working(event)
                self._approvals.call_ended(event)
                thread.observe(event.as_finished_call(thread.call_failed(event)))
                if event.name == "PostToolUse" and not event.agent_id:
                    for news in plans.from_call(event.tool_name, event.tool_input):
                        thread.observe(news)
                for request in event.mid_turn_questions():
                    thread.observe(seen.RequestOpened(request))
                if not self.writes.enforce_abort(call):
                    self.writes.pass_steers(call)
            case "ElicitationResult":
                self._approvals.call_ended(event)
            case "Stop" | "StopFailure" if not event.agent_id:
                if not first:  # or an ending that another source has told would count twice
                    thread.working(event)
                final = thread.abort or event.name != "Stop"
                if final or not self.writes.pass_steers(call, lambda: self._stop(call)):
                    self._stop(call)
            case "Interrupt" if not event.agent_id:
                thread.interrupted(event)
            case "Interrupt":
                self._approvals.dialogs_closed(event.origin)
            case "Notification" if not thread.watch.blocked:
                self._notified(event)
            case "SessionEnd" if event.reason in _ENDED_BY_OWNER or not thread.watch.running:
                self._exit(by_owner=event.reason in _ENDED_BY_OWNER)
            case "SessionEnd":
                self.exiting = True

    def _look_for_acknowledgement(self, stop: Event) -> None:
        """Looks now, since later the transcript is not read and the last words are cut short."""
        if any(write.awaits_acknowledgement for write in self.thread.watch.writes):
            self.thread.read_transcript()
            if said := deltas.possible_acknowledgement(stop.words):
                self.thread.observe(seen.Said(said))

    def _before_tool(self, call: Call) -> None:
        thread, event = self.thread, call.event
        self._approvals.call_begins(event)
        if self.writes.enforce_abort(call):
            return
        if event.tool_name == SHELL:
            command = gist(text(table(event.tool_input).get("command")))
            thread.observe(seen.Activity(seen.Doing.STARTED_COMMAND, command=command))
            self._command_began_at, self._output_polled_at = event.at, thread.rules.now
            self._output_size = 0
            return
        thread.observe(seen.Activity(seen.Doing.TALKING))
        if hook_waits.for_baseline(thread.rules):
            thread.observe(event.as_finished_call())  # the baseline may hold what it writes
        if event.tool_name == asking.CODEX_QUESTION:  # it fires no PermissionRequest
            self._approvals.open(call)
        elif event.tool_name in SLEEPS and not event.agent_id:
            self.writes.begin_sleep(call)

    def _stop(self, call: Call) -> None:
        self._approvals.poll()
        self.thread.stopped(call.event)
        self.thread.hooks_due_by = time.monotonic() + HOOK_LAG
        self.writes.hold_stop(call)

    def _notified(self, event: Event) -> None:
        kind = event.notification_type
        if kind == IDLE_NOTIFICATION:
            # Hooks of an older installation show no other trace of an Esc before the first word.
            self.thread.read_transcript()
            self.thread.end_turn(seen.TurnReport("", TurnStatus.INTERRUPTED))
        elif kind not in IGNORED_NOTIFICATIONS:
            # An unknown kind counts only if the session is seen to wait.
            waits = shows_dialog(event.transcript_path, event.session_id, event.pid)
            if waits or (waits is None and kind in DIALOG_NOTIFICATIONS):
                self._approvals.open(Call(event))

    # ---- what fires no hook ----

    def poll(self) -> None:
        thread, process = self.thread, self.thread.memory.process
        if thread.exited:
            return
        gone = self.exiting or (process is not None and not process.alive())
        thread.read_transcript()
        if gone:
            self._exit(by_owner=False)
        else:
            self._approvals.poll()
            if thread.claude and process and thread.watch.progress.commands_running:
                self._poll_output(process)
        self.refresh()
        thread.save()

    def _poll_output(self, process: AgentProcess) -> None:
        """Reports progress when a running command's output file grows, which fires no hook."""
        if (now := self.thread.rules.now) >= self._output_polled_at + OUTPUT_POLL_EVERY:
            before, self._output_polled_at = self._output_size, now
            self._output_size = process.output_size(self._command_began_at)
            if self._output_size > before:
                self.thread.observe(seen.Activity(seen.Doing.PRINTING))

    def _exit(self, by_owner: bool) -> None:
        thread = self.thread
        thread.exited = True
        owner_saw_it_all = by_owner and not thread.watch.end
        thread.observe(seen.SightChanged(Sight.GONE if owner_saw_it_all else Sight.UNLOADED))
        thread.observe(seen.Reach(CONTROLS))
        status = TurnStatus.INTERRUPTED if by_owner else TurnStatus.UNFINISHED
        thread.end_turn(seen.TurnReport("", status))
        self.release_all()

    def release_all(self) -> None:
        self._approvals.close_all()
        self.writes.release_all()
        for call in self._awaiting_baseline:
            call.release()

    # ---- after every change ----

    def refresh(self) -> None:
        """Releases the hooks that need wait no longer, and reports which writes are possible."""
        thread, watch = self.thread, self.thread.watch
        if thread.exited:
            return
        while self._awaiting_baseline:
            call = self._awaiting_baseline[0]
            in_time = call.open and time.monotonic() < call.deadline
            if in_time and hook_waits.for_baseline(thread.rules):
                break
            del self._awaiting_baseline[0]
            call.held = False
            self._before_tool(call)
            if not call.held:
                call.release()
        self._approvals.refresh(thread.expects_hooks)
        self.writes.refresh()
        lacks = set[Capability]()
        if not (watch.running or self.writes.can_start_turn):
            lacks.add(Capability.START_TURN)
        if self.writes.asleep:
            lacks.add(Capability.STEER)
        if self._approvals.keyboard_only():
            lacks.add(Capability.ABORT)  # no hook fires until someone answers
        pid = thread.memory.process and thread.memory.process.pid
        if (lacks, pid) != (set(watch.lacks), watch.pid):
            thread.observe(seen.Reach(frozenset(lacks), pid))

    # ---- writes ----

    async def send(self, write: Write, text: str) -> Delivery:
        if write.answer and write.sent_as is not Action.ANSWER:
            template = "agent.mid_turn" if write.answer.request.mid_turn else "agent.reply"
            text = say(template, write=write)
        match write.sent_as:
            case Action.STEER:
                self.writes.steer(write, text)
            case Action.CONTINUE:
                await self.writes.start_turn(write, text)
            case Action.ANSWER:
                await self._approvals.answer(write)
            case Action.ABORT:
                return self._abort()
        return Delivery.ACCEPTED

    def _abort(self) -> Delivery:
        thread, process = self.thread, self.thread.memory.process
        self._approvals.poll(force=True)
        for call in [*self._approvals.take_held(), *self.writes.take_held()]:
            self.writes.enforce_abort(call)
        if not thread.watch.running:
            return Delivery.DELIVERED
        # No hook can end a Codex turn, and only `codex exec` survives a Ctrl-C.
        if process and not thread.claude and thread.memory.mode is Mode.HEADLESS:
            process.interrupt()
        return Delivery.ACCEPTED
