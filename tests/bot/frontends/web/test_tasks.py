"""Tasks through the board's API."""

import asyncio
import json

from harness.board import ANY_PORT
from harness.queue import Night, writes


async def test_a_task_is_added_once_hidden_without_excerpts_and_bound_to_its_turn(world, board):
    night = Night(world)
    await night.start(web=ANY_PORT | {"excerpts": False}, paging={"after": "1h"})
    await board.sign_in()
    new = {"key": "form-0001", "project": "shop", "text": writes("private.txt"), "proof": False}

    first, second = await asyncio.gather(*(board.post("add", new) for _ in range(2)))

    assert first == second and list(await night.tasks()) == ["q1"]
    for length, told in ((4001, "the limit is 4000"), (70_000, "too long for the board")):
        assert told in (await board.post("add", new | {"text": "x" * length}))[1]["message"]
    await night.expect("q1", state="verified")
    shown, page = await board.view(), await board.view(view="t1")
    assert "private" not in json.dumps([first, shown, page])
    assert "t1" not in await board.view(filter="private")
    assert (await board.post("tail", {"thread": "t1"}))[0] == 409

    # A Drop that was drawn before the task had started stops nothing.
    task = shown["t1"]["task"]
    drop = task["choices"][-1]["press"]
    early = await board.press(drop | {"turn": None, "page": None, "revision": None})
    assert early["error"]["code"] == "WRONG_STATE"
    # No chat has had its page yet, and the note is taken all the same.
    world.model.react("[Threadwarden reopen", "@hang")
    assert (await board.press(task["form"]["press"] | {"text": "and more"}))["ok"]
    await world.expect_write("and more")
    assert (await board.press(drop))["error"]["code"] == "WRONG_STATE"
