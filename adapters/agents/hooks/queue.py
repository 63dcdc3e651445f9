"""Codex's message queue, which an idle TUI reads every ten seconds."""

from contextlib import AbstractAsyncContextManager

from .. import AgentUnavailable, NotDelivered
from ..codex.rpc import Rpc, RpcError
from ..codex.stdio import private_server

_METHODS = ("thread/queue/add", "thread/queue/list", "thread/queue/delete")


def _server(home: str | None) -> AbstractAsyncContextManager[Rpc]:
    return private_server(_METHODS, env={"CODEX_HOME": home} if home else {})


async def add(home: str | None, thread_id: str, write_id: str, text: str) -> None:
    called = False
    try:
        async with _server(home) as rpc:
            called, message = True, [{"type": "text", "text": text}]
            await rpc.call(
                "thread/queue/add", threadId=thread_id, input=message, clientUserMessageId=write_id
            )
    except RpcError as error:
        raise NotDelivered("host_refused") from error
    except AgentUnavailable as error:
        if called:
            raise
        raise NotDelivered("detached") from error


async def withdraw(home: str | None, thread_id: str, write_id: str) -> bool:
    """Returns whether the message was still queued. It would run when the thread is next idle."""
    async with _server(home) as rpc:
        for queued in (await rpc.call("thread/queue/list", threadId=thread_id))["data"]:
            if queued.get("clientUserMessageId") == write_id:
                reply = await rpc.call(
                    "thread/queue/delete", threadId=thread_id, queuedSubmissionId=queued["id"]
                )
                return bool(reply.get("deleted"))
    return False
