"""The timeline, a thread's page, and a board of many threads."""

import json

from threadwarden.adapters.store.history import Doing, TimelineTable
from threadwarden.supervisor.model.enums import Source

from harness.board import ANY_PORT
from harness.shop import DONE, FIX, under_contract
from harness.waiting import eventually


def story(world, handle="t1"):
    table = TimelineTable(world.daemon.bot.engine.store.db)
    return [doing for _, doing in table.since(handle, 0)]


async def test_the_timeline_is_kept_with_no_board_and_leaves_out_what_was_not_seen(world):
    await world.start()
    thread = await world.thread()
    await thread.prompt("@escalate true ;; @hang")
    await world.telegram.expect("needs your approval")
    await thread.answer_at_keyboard(decision="accept")
    await thread.expect_state("progressing")
    assert story(world) == ["working", "waiting", "working"]

    await world.stop()
    world.clock.skipped += 120
    await world.start_bot()
    table = TimelineTable(world.daemon.bot.engine.store.db)
    (down, gap), (up, resumed) = table.since("t1", 0)[3:]
    assert (gap, resumed) == ("unseen", "working") and up - down >= 120

    await thread.interrupt()
    await thread.expect_state("idle")
    await world.advance(hours=7 * 24 + 1)
    await eventually(lambda: story(world) == [], lambda: story(world))


async def test_a_threads_page_has_its_verification_and_decisions(world, board):
    thread = await under_contract(world, web=ANY_PORT, contract={"verify": ["grep sum cart.py"]})
    await board.sign_in()
    await thread.run(f"{FIX} ;; {DONE}")
    await world.telegram.expect("is verified")

    page = await board.view(view="t1")

    assert story(world) == ["working", "idle", "verifying", "idle"]
    assert (
        page["verification"]["verdict"] == "verified" and page["verification"]["runs"][0]["passed"]
    )
    assert "finish" in json.dumps(page["why"]) and "verifying" in page["t1"]["spent"]
    assert [section["rows"] for section in (await board.view())["board"]["sections"]] == [["t1"]]
    assert page["verification"]["diff"] == "1 file +1 −2"

    (card,) = (part for name, part in page.items() if name.startswith("page:"))
    (thread.cwd / "tests/later.sql").write_text("++ not a header\n")
    _, checked = await board.post("diff", {"thread": "t1", "page": card["id"]})
    kinds = [kind for kind, _ in checked["runs"]]
    assert card["diff"] and kinds == ["file", "header", "hunk", "removed", "added"]
    assert checked["verification"] == page["verification"]
    assert checked["notes"][0].startswith("These are the files that its page is about")
    _, now = await board.post("diff", {"thread": "t1"})
    assert now["runs"][3] == ["added", "+++ not a header"] and now["notes"] == []

    assert await board.view(view="t9") == {"missing": {}}
    await world.ask("unwatch", "t1")
    assert (await board.view(view="t1"))["t1"]["state"] == "unwatched"


async def test_options_can_be_told_apart_and_none_is_for_what_cannot_be_read(world, board):
    await world.start(web=ANY_PORT)
    await board.sign_in()
    labels = ["x" * 50 + " keep", "x" * 50 + " drop", "use ghp_" + "Ab1" * 12]
    options = [{"label": label, "description": "d"} for label in labels]
    texts = {"short": "Which?", "long": "so " * 1000}
    asked = [{"id": n, "header": n, "question": q, "options": options} for n, q in texts.items()]
    script = f"@tool request_user_input {json.dumps({'questions': asked})} ;; @hang"
    await (await world.thread()).prompt(script)

    page = await world.telegram.expect("Which?")
    assert [name[:4] for name in page.buttons] == ["1. x", "2. x", "Abor"]
    card, presses = await board.only_card()
    assert list(presses) == [*labels[:2], "Abort"] and "Ab1" not in json.dumps(card)
    await board.press(presses[labels[0]])
    await page.expect_edit("(2/2)", buttons=["Abort"])


async def test_many_threads_make_bounded_lists_and_small_updates(world, board):
    world.configure(web=ANY_PORT)
    await world.start_bot(attached=False)
    await board.sign_in()
    engine, now = world.daemon.bot.engine, world.clock.now()
    with engine.store.db.transaction():
        for number in range(5000):
            engine.create(
                f"gateway:box{number % 100}", Source.CODEX, str(number), str(world.project)
            )
        for number in range(5000):
            doing = Doing.WORKING if number % 2 else Doing.WAITING
            TimelineTable(engine.store.db).add("t5000", now - 5000 + number, doing)

    async with board.stream() as stream:
        (section,) = stream.parts["board"]["sections"]
        assert section["total"] == 5000 and len(json.dumps(stream.last)) < 20_000
        assert 2 < len(stream.parts["t5000"]["spans"]) <= 120
        for number in range(20):
            with engine.step(engine.watches["t4999"]) as step:
                step.watch.title = f"title {number}"
        while "t4999" not in (await stream.next())["changed"]:
            pass  # a heartbeat
        assert stream.last["changed"]["t4999"]["title"] == "title 19"
        assert "board" not in stream.last["changed"] and "t4998" not in stream.last["changed"]

    assert (await board.view(filter="T123 box22"))["board"]["sections"][0]["rows"] == ["t123"]
    assert (await board.post("stream", {"most": {"other": 5000}}))[0] == 400
    for bad in ({"limit": 101}, {"cursor": "abc"}, {"host": "node:nobody"}):
        assert (await board.post("catalog", bad))[0] == 400
