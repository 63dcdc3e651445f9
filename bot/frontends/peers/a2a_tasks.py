"""Each page that waits for someone is an A2A task, which follows what becomes of the page."""

from collections.abc import AsyncGenerator
from dataclasses import replace
from typing import Any, NoReturn

from a2a.server.context import ServerCallContext
from a2a.server.request_handlers.request_handler import RequestHandler
from a2a.types import a2a_pb2 as a2a
from a2a.utils import errors

from ....adapters.store.peers import PeerTask, PeerTasks, TaskState
from ....supervisor.model.commands import Command
from ....supervisor.model.enums import Delivery, ErrorCode
from ....supervisor.model.pages import WAITS_ON_A_PERSON, Quiet
from ....supervisor.model.step import Edit, Step
from ....supervisor.model.verbs import Verb
from ....supervisor.model.watch import Watch
from ....supervisor.writing import other_agents
from ....templates.untrusted import safe
from ....templates.words import say
from ...commands.grammar import LONGEST_ANSWER
from ...engine.engine import Listener
from .identity import Peer
from .service import Service, digest, question
from .tools import Denied, Json

KEPT = 7 * 86400
PRUNE_EVERY = 3600
# Whoever is at the keyboard comes first. A mute or quiet hours only spare a person's phone.
_NOT_YET = (Quiet.AFTER, Quiet.GRACE, Quiet.GOAL, Quiet.PRESENT)
_DROPPED = ("dismissed", "withdrawn", "unwatched", "lapsed", "taken_up", "abort")

PAGE_SIZE, LARGEST_PAGE = 50, 100
_STATES = {
    TaskState.OPEN: a2a.TASK_STATE_INPUT_REQUIRED,
    TaskState.SENDING: a2a.TASK_STATE_WORKING,
    TaskState.SETTLED: a2a.TASK_STATE_COMPLETED,
    TaskState.DROPPED: a2a.TASK_STATE_CANCELED,
    TaskState.FAILED: a2a.TASK_STATE_FAILED,
}


def _fate(watch: Watch, page_id: str, outcome: str) -> TaskState:
    if not outcome:
        return TaskState.OPEN
    write = next((write for write in reversed(watch.writes) if page_id in write.pages), None)
    if write and write.in_flight and watch.watched:
        return TaskState.SENDING
    if write and write.delivery is not Delivery.DELIVERED:
        return TaskState.FAILED
    return TaskState.DROPPED if outcome in _DROPPED else TaskState.SETTLED


class Tasks(Listener):
    def __init__(self, service: Service) -> None:
        self._service, self._engine = service, service.bot.engine
        self.table = PeerTasks(self._engine.store.db)
        self._pruned_at = 0.0
        with self._engine.store.db.transaction():  # pages may have come and gone without us
            for watch in self._engine.watches.values():
                self.on_change(self._engine.peek(watch))

    def on_change(self, step: Step) -> None:
        watch = step.watch
        pages = {page.id: page for page in watch.pages.values()}
        edited = {effect.page.id: effect.page for effect in step.effects if type(effect) is Edit}
        known = {task.id: task for task in self.table.unfinished(watch.handle)}
        for page in pages.values():
            waits = page.cause.kind in WAITS_ON_A_PERSON and not page.outcome
            if waits and page.quiet not in _NOT_YET and page.id not in known:
                known[page.id] = PeerTask(page.id, watch.handle, page.cause.kind, "", "", 0, 0)
        for task in known.values():
            page = pages.get(task.id) or edited.get(task.id)
            outcome = page.outcome.what if page and page.outcome else ""
            if task.id not in pages:
                outcome = outcome or task.outcome or "moved_on"
            revision = page.revision if page else task.revision
            fate = _fate(watch, task.id, outcome)
            if (now := replace(task, fate=fate, outcome=outcome, revision=revision)) != task:
                self.table.save(replace(now, at=step.now))
        if known and step.now - self._pruned_at > PRUNE_EVERY:
            self._prune(step.now)

    def _prune(self, now: float) -> None:
        self._pruned_at = now
        for task in self.table.newest_first():
            if task.fate not in (TaskState.OPEN, TaskState.SENDING) and task.at < now - KEPT:
                self.table.forget(task.id)

    async def answer(
        self, peer: Peer, task: PeerTask, message_id: str, text: str, revision: int
    ) -> Json:
        """The message is noted before it runs, so neither a repeat nor a crash runs it twice."""
        key = digest(peer.name, message_id, length=32)
        sent = digest(task.id, text, revision, length=32)
        if earlier := self.table.message(key):
            if earlier[0] != sent:
                return Denied(ErrorCode.IDEMPOTENCY_CONFLICT, "message_reused").envelope
            result = earlier[1] or Denied(ErrorCode.STATE_UNAVAILABLE, "no_result").envelope
            return result | {"repeated": True}
        if task.fate != TaskState.OPEN:
            return Denied(ErrorCode.WRONG_STATE, "task_closed", state=task.fate).envelope
        if revision != task.revision:
            return Denied(ErrorCode.WRONG_STATE, "old_revision", revision=task.revision).envelope
        self.table.keep_message(key, task.id, sent)
        command = Command(
            Verb.ANSWER, task.handle, key=f"a2a-{key}", text=text, page=task.id, revision=revision
        )
        result = await self._service.write(peer, self._engine.watches[task.handle], command)
        self.table.keep_message(key, task.id, sent, result)
        return result


def _error(envelope: Json) -> errors.A2AError:
    """Makes an error whose message begins with our code, which tells it from the SDK's own."""
    code, message = envelope["error"]["code"], envelope["error"]["message"]
    malformed = code.startswith("INVALID_")
    kind = errors.InvalidParamsError if malformed else errors.UnsupportedOperationError
    return kind(message=f"{code}: {message}")


def _malformed(why: str, **details: object) -> errors.A2AError:
    return _error(Denied(ErrorCode.INVALID_ARGUMENT, why, **details).envelope)


class Handler(RequestHandler):
    """A2A's methods. Our tasks come from pages, so the SDK's executor has no part."""

    def __init__(self, service: Service, tasks: Tasks) -> None:
        self._service, self._tasks = service, tasks

    async def on_get_task(self, params: a2a.GetTaskRequest, context: ServerCallContext) -> a2a.Task:
        return self._shown(self._find(params.id), context.state["peer"])

    async def on_list_tasks(
        self, params: a2a.ListTasksRequest, context: ServerCallContext
    ) -> a2a.ListTasksResponse:
        if not 0 <= params.page_size <= LARGEST_PAGE:
            raise _malformed("bad_page_size", most=LARGEST_PAGE)
        since = params.status_timestamp_after.ToMilliseconds() / 1000
        tasks = [
            task
            for task in self._tasks.table.newest_first()
            if params.context_id in ("", task.handle)
            and params.status in (a2a.TASK_STATE_UNSPECIFIED, _STATES[TaskState(task.fate)])
            and task.at >= since
        ]
        rest, size = tasks, params.page_size or PAGE_SIZE
        if params.page_token:
            at, _, task_id = params.page_token.partition("/")
            try:
                rest = [task for task in tasks if (task.at, task.id) < (float(at), task_id)]
            except ValueError:
                raise _malformed("bad_page_token") from None
        return a2a.ListTasksResponse(
            tasks=[self._shown(task, context.state["peer"]) for task in rest[:size]],
            next_page_token=f"{rest[size - 1].at!r}/{rest[size - 1].id}" if rest[size:] else "",
            page_size=size,
            total_size=len(tasks),
        )

    async def on_message_send(
        self, params: a2a.SendMessageRequest, context: ServerCallContext
    ) -> a2a.Task:
        message, peer = params.message, context.state["peer"]
        if not (message.task_id and message.message_id):
            raise _malformed("no_task")
        task = self._find(message.task_id)
        if message.context_id not in ("", task.handle):
            raise _malformed("other_context")
        text = "\n".join(part.text for part in message.parts).strip()
        only_text = all(part.HasField("text") for part in message.parts)
        if not (only_text and 0 < len(text) <= LONGEST_ANSWER):
            raise _malformed("bad_answer", most=LONGEST_ANSWER)
        revision = dict(message.metadata.items()).get("revision", 0.0)
        if not (isinstance(revision, float) and revision.is_integer()):
            raise _malformed("old_revision", revision=task.revision)
        result = await self._tasks.answer(peer, task, message.message_id, text, int(revision))
        if not result["ok"]:
            raise _error(result)
        shown = self._shown(self._find(task.id), peer)
        shown.metadata.update({"receipt": result})
        return shown

    def _find(self, task_id: str) -> PeerTask:
        if task := self._tasks.table.get(task_id):
            return task
        raise errors.TaskNotFoundError

    def _shown(self, task: PeerTask, peer: Peer) -> a2a.Task:
        engine, locks = self._service.bot.engine, self._service.locks
        watch = engine.watches[task.handle]
        page = next((page for page in watch.open_pages if page.id == task.id), None)
        able = locks.allow_raw_transcripts and locks.allow_write_controls
        able &= bool(peer.thread or peer.outside) and not peer.may_be(watch)
        facts: Json = {
            "threadId": watch.thread_id,
            "kind": task.kind,
            "revision": task.revision,
            "answerable": bool(able and page and other_agents.may_answer(engine.peek(watch), page)),
        }
        texts = [say("peers.task", task=task, answerable=facts["answerable"])]
        if page is None:
            facts["outcome"] = task.outcome
        elif words := question(page, self._service.viewer):
            texts.append(words)
            if facts["answerable"] and (request := page.cause.request) and request.questions:
                facts["options"] = list(map(safe, request.questions[len(page.answers)].options))
        message = a2a.Message(
            message_id=f"{task.id}.{task.revision}.{task.fate}",
            task_id=task.id,
            context_id=task.handle,
            role=a2a.ROLE_AGENT,
            parts=[a2a.Part(text=text) for text in texts],
        )
        status = a2a.TaskStatus(state=_STATES[TaskState(task.fate)], message=message)
        status.timestamp.FromMilliseconds(int(task.at * 1000))
        return a2a.Task(id=task.id, context_id=task.handle, status=status, metadata=facts)

    # ---- not offered ----

    async def on_cancel_task(
        self, params: a2a.CancelTaskRequest, context: ServerCallContext
    ) -> NoReturn:
        self._find(params.id)
        raise errors.TaskNotCancelableError  # only a person dismisses a page

    async def on_get_extended_agent_card(self, params: Any, context: Any) -> NoReturn:
        raise errors.UnsupportedOperationError

    async def _no_stream(self, params: Any, context: Any) -> AsyncGenerator[Any]:
        raise errors.UnsupportedOperationError
        yield

    async def _no_push(self, params: Any, context: Any) -> NoReturn:
        raise errors.PushNotificationNotSupportedError

    on_message_send_stream = on_subscribe_to_task = _no_stream
    on_create_task_push_notification_config = on_get_task_push_notification_config = _no_push
    on_list_task_push_notification_configs = on_delete_task_push_notification_config = _no_push
