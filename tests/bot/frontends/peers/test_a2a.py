"""Escalations over A2A, with the official client."""

import asyncio
import json
import signal
import socket
from contextlib import asynccontextmanager

import httpx
import pytest

from threadwarden.bot.frontends.peers.tokens import Tokens

from harness.peers import UNLOCKED
from harness.threads import ask_and_wait
from harness.waiting import PATIENCE, eventually

pytestmark = pytest.mark.filterwarnings("ignore:Legacy A2A tracing")

CARD = ".well-known/agent-card.json"


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


class Colleague:
    """The SDK is imported late: every worker collects this file, and one runs it."""

    def __init__(self, client):
        from a2a.types import a2a_pb2

        self.client, self.types = client, a2a_pb2

    async def tasks(self, **filters):
        return await self.client.list_tasks(self.types.ListTasksRequest(**filters))

    async def open_task(self, thread):
        async def found():
            state = "TASK_STATE_INPUT_REQUIRED"
            return (await self.tasks(context_id=thread.handle, status=state)).tasks

        (task,) = await eventually(found)
        return task

    async def expect(self, task, state):
        async def reached():
            now = await self.client.get_task(self.types.GetTaskRequest(id=task.id))
            return self.types.TaskState.Name(now.status.state) == f"TASK_STATE_{state}"

        await eventually(reached, lambda: state)

    async def answer(self, task, text, message_id, **metadata):
        """The task afterwards, or the refusal's words."""
        from a2a.utils.errors import A2AError

        message = {"message_id": message_id, "task_id": task.id, "role": "ROLE_USER"}
        message |= {"parts": [{"text": text}], "metadata": metadata}
        request = self.types.SendMessageRequest(message=message)
        try:
            (reply,) = [reply async for reply in self.client.send_message(request)]
        except A2AError as error:
            return str(error)
        return reply.task


async def listening(port):
    async def connects():
        try:
            (await asyncio.open_connection("127.0.0.1", port))[1].close()
        except OSError:
            return False
        return True

    await eventually(connects)
    return f"http://127.0.0.1:{port}/"


@asynccontextmanager
async def colleague(port, token):
    from a2a.client import ClientConfig, create_client

    headers = {"Authorization": f"Bearer {token}"}
    async with httpx.AsyncClient(headers=headers, timeout=PATIENCE) as http:
        config = ClientConfig(streaming=False, httpx_client=http)
        yield Colleague(await create_client(await listening(port), config))


async def test_the_official_client_answers_an_escalation_once_across_restarts(world, port):
    await world.start(peers=UNLOCKED, a2a={"port": port})
    token = (await world.cli("a2a", "issue", "planner", "--outside")).out.strip()
    thread = await world.thread()
    questions = [
        {"id": name, "header": name, "question": f"Which {name}?", "options": options}
        for name in ("database", "region")
        for options in [[{"label": word, "description": word} for word in ("Old", "New")]]
    ]
    script = f"@tool request_user_input {json.dumps({'questions': questions})} ;; @hang"
    await thread.prompt(script)
    await world.telegram.expect("needs your input")

    async with colleague(port, token) as peer:
        task = await peer.open_task(thread)
        assert "Which database?" in task.status.message.parts[1].text
        assert task.metadata["answerable"] and list(task.metadata["options"]) == ["Old", "New"]
        task = await peer.answer(task, "Postgres", "m1")
        assert "Which region?" in task.status.message.parts[1].text
    await world.stop()
    await world.start_bot()

    async with colleague(port, token) as peer:
        again = await peer.answer(task, "Postgres", "m1")
        assert again.metadata["receipt"]["repeated"] and again.metadata["revision"] == 1
        assert "IDEMPOTENCY_CONFLICT" in await peer.answer(task, "Lisbon", "m1", revision=1)
        assert "at revision 1" in await peer.answer(task, "Postgres", "m2")
        sent = await peer.answer(task, "Lisbon", "m3", revision=1)
        await peer.expect(task, "COMPLETED")
        again = await peer.answer(task, "Lisbon", "m3", revision=1)
        assert again.metadata["receipt"]["nonce"] == sent.metadata["receipt"]["nonce"]
        assert "takes no answer" in await peer.answer(task, "Oslo", "m4", revision=1)

    await world.expect_model_saw("Lisbon")
    output = json.loads(world.model.requests[-1]["input"][-1]["output"][-1]["text"])["answers"]
    assert output == {"database": {"answers": ["Postgres"]}, "region": {"answers": ["Lisbon"]}}
    assert (await thread.status())["grant"]["remaining"]["answer"] == 19
    assert not any(token.encode() in f.read_bytes() for f in world.state_dir.glob("a2a/*"))


async def test_what_is_not_an_agents_to_answer_is_refused_and_tasks_follow_their_pages(world, port):
    await world.start(peers=UNLOCKED, a2a={"port": port})
    tokens = Tokens(world.state_dir)
    asking, approving = await world.thread(), await world.thread("deploy")
    await asking.prompt(ask_and_wait("Which database?"))
    await world.telegram.expect("needs your input")
    await approving.prompt("@escalate touch deployed ;; @hang")
    await world.telegram.expect("needs your approval")

    for own, why in ((asking.id, "your own thread"), (None, "only reads")):
        async with colleague(port, tokens.issue("peer", own, outside=False)) as peer:
            question = await peer.open_task(asking)
            assert not question.metadata["answerable"]
            assert why in await peer.answer(question, "Yes", why)
    async with colleague(port, tokens.issue("peer", None, outside=True)) as peer:
        approval = await peer.open_task(approving)
        for word in ("approve", "deny"):
            assert "for a person" in await peer.answer(approval, word, word)
        first = await peer.tasks(page_size=1)
        second = await peer.tasks(page_size=1, page_token=first.next_page_token)
        assert [first.tasks[0].id, second.tasks[0].id] == [approval.id, question.id]
        assert not second.next_page_token

        await approving.answer_at_keyboard(decision="decline")
        await peer.expect(approval, "COMPLETED")
        await asking.interrupt()
        await peer.expect(question, "CANCELED")

        await asking.run("@say Shall I drop the production database?")
        await world.telegram.expect("t1", "drop the production")
        risky = await peer.open_task(asking)
        assert not risky.metadata["answerable"]
        assert "NOT_WARRANTED" in await peer.answer(risky, "Yes", "risky")
        await asking.run("@say Should the button be red or green?")
        await world.telegram.expect("t1", "red or green")
        plain = await peer.open_task(asking)
        assert "takes no answer" in await peer.answer(risky, "Yes", "late")
        world.model.react("Green", "@hang")
        await peer.answer(plain, "Green", "plain")
        await world.expect_write("A supervising agent", "Green")
        await peer.expect(plain, "COMPLETED")
    assert not (world.project / "deployed").exists()


async def test_a_stranger_learns_nothing_and_the_locks_hold(world, port, caplog):
    on_sigterm = signal.getsignal(signal.SIGTERM)
    await world.start(a2a={"port": port})
    tokens, url = Tokens(world.state_dir), await listening(port)
    token = tokens.issue("planner", None, outside=True)
    thread = await world.thread("walrus")
    await thread.prompt("@ask Feed the walrus? ;; @wait")
    await world.telegram.expect("needs your input")
    known = {"Authorization": f"Bearer {token}", "A2A-Version": "1.0"}
    listing = {"jsonrpc": "2.0", "id": 1, "method": "ListTasks", "params": {}}

    async with colleague(port, token) as peer:
        task = await peer.open_task(thread)
        refusal = await peer.answer(task, "Yes", "m1")
        assert "allow_write_controls" in refusal and "walrus" not in f"{task}{refusal}"
    async with httpx.AsyncClient(base_url=url, timeout=PATIENCE) as http:
        for headers, status in (
            ({}, 401),
            ({"Authorization": f"Bearer {token[:-1]}"}, 401),
            (known | {"Host": "elsewhere.example"}, 403),
            (known | {"Origin": "https://elsewhere.example"}, 403),
        ):
            card, tasks = (
                http.get(CARD, headers=headers),
                http.post("", headers=headers, json=listing),
            )
            for reply in await asyncio.gather(card, tasks):
                assert (reply.status_code, reply.text) == (status, "")
        for body in ("{", "[" * 5000, json.dumps(listing | {"params": {"pageSize": token}})):
            error = (await http.post("", headers=known, content=body)).json()["error"]
            assert error == {
                "code": error["code"],
                "message": "That is not a valid A2A 1.0 request.",
            }
        assert (await http.post("", headers=known, content=" " * 64_001)).status_code == 413
        tokens.revoke("planner")
        assert (await http.get(CARD, headers=known)).status_code == 401

    assert signal.getsignal(signal.SIGTERM) is on_sigterm
    assert token not in caplog.text
