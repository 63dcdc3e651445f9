"""A Codex that is newer than the bot, or broken."""

import pytest

from threadwarden.adapters.agents.codex import follower

from harness.waiting import eventually
from harness.wiretap import about

APPROVAL = "item/commandExecution/requestApproval"


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame | {"method": "item/teleport/requestApproval"},
        lambda frame: frame | {"params": frame["params"] | {"availableDecisions": ["beam"]}},
        lambda frame: frame | {"params": frame["params"] | {"command": {"argv": ["true"]}}},
    ],
    ids=["method", "decisions", "shape"],
)
async def test_a_request_that_is_not_understood_is_paged_and_left_to_the_keyboard(
    world, tap, change
):
    tap.rewrite = lambda frame: change(frame) if frame.get("method") == APPROVAL else frame
    await tap.start()
    thread = await world.thread()
    await thread.prompt("@escalate touch pushed.txt")
    page = await world.telegram.expect("waits for you at the keyboard")
    assert page.buttons == ["Abort"]

    await world.telegram.command("answer t1 approve")
    await world.telegram.expect("NOT_WARRANTED")
    await thread.answer_at_keyboard(decision="accept")

    await page.expect_closed("Answered at the keyboard")
    await world.telegram.expect("ended its turn")
    assert (tap.answers, (thread.cwd / "pushed.txt").exists()) == ([], True)


async def test_a_resume_that_never_returns_is_paged_and_holds_up_no_other_thread(world, tap):
    await world.start_codex()
    stuck, other = await world.thread("stuck"), await world.thread("other")
    await stuck.work()
    await other.prompt("@escalate true ;; @hang")
    await other.request()
    tap.hold = about("thread/resume", stuck)
    tap.configure()
    await world.start_bot(attached=False)

    await (await world.telegram.expect("other needs your approval")).press("Approve")

    # Threads that were there before the bot are numbered in the order in which Codex answers.
    await world.expect_sent("answer", (await other.status())["handle"], delivery="delivered")
    page = await world.telegram.expect("stuck is lost from sight", "others are still watched")
    await stuck.expect_state("ambiguous")
    await tap.release()
    await stuck.interrupt()
    await page.expect_closed("Back in sight")
    assert tap.connections == 1


async def test_fields_that_a_later_codex_adds_change_nothing(world, tap):
    def extend(value):
        if isinstance(value, list):
            return list(map(extend, value))
        if isinstance(value, dict):
            return {"novelty": {"id": 7}} | {key: extend(item) for key, item in value.items()}
        return value

    tap.rewrite = extend
    await tap.start()
    thread = await world.thread()
    await thread.prompt("@patch notes.txt")

    await (await world.telegram.expect("add notes.txt\nhello")).press("Approve")

    await world.expect_sent("answer", delivery="delivered")
    await world.telegram.expect("ended its turn")


def nonsense(thread_id):
    yield from ["", "{", "[]", "null", "[" * 100_000, b"\xff\x00", {"id": [], "result": 1}]
    yield from [{"id": 10**6, "error": "late"}, {"method": None}, {"method": "x", "params": 3}]
    yield {"method": ["turn/started"], "params": {"threadId": thread_id}}
    yield {"method": "turn/started", "params": {"threadId": [thread_id]}}
    yield {"method": "thread/teleported", "params": {"threadId": thread_id}}
    yield {"method": "thread/name/updated", "params": {"threadId": thread_id, "threadName": [1]}}
    shapes = {
        "thread/status/changed": ("status", {"type": []}),
        "thread/started": ("thread", {"status": 3}),
        "turn/started": ("turn", {"id": {}}),
        "turn/completed": ("turn", {"id": 4, "status": "completed"}),
        "item/started": ("item", {"type": "commandExecution", "id": []}),
        "item/completed": ("item", {"type": "userMessage", "id": "a", "clientId": 5}),
        "thread/goal/updated": ("goal", {}),
        "thread/tokenUsage/updated": (
            "tokenUsage",
            {"total": {"totalTokens": "many"}, "last": {"totalTokens": None}},
        ),
        "serverRequest/resolved": ("requestId", {}),
    }
    for method, (field, wrong_inside) in shapes.items():
        for value in (None, "text", [1], wrong_inside):
            yield {"method": method, "params": {"threadId": thread_id, field: value}}


async def test_malformed_frames_are_skipped_without_dropping_the_link_or_the_state(world, tap):
    await tap.start()
    thread = await world.thread()
    await thread.prompt("@escalate true")
    page = await world.telegram.expect("needs your approval")

    for frame in nonsense(thread.id):
        await tap.inject(frame)
    await thread.call("thread/name/set", name="renamed")

    await thread.expect_status(title="renamed", state="attention", taskId=thread.turn)
    await page.press("Approve")
    await world.expect_sent("answer", delivery="delivered")
    await world.telegram.expect("ended its turn")
    assert tap.connections == 1


async def test_a_codex_without_steer_loses_that_capability_and_keeps_the_others(world, tap):
    await tap.start()
    thread = await world.thread()
    await thread.work()
    tap.hold = about("turn/steer", thread)
    await world.telegram.command("steer t1 user_request")
    await eventually(lambda: tap.held)
    tap.held[0] = tap.held[0] | {"method": "turn/unheard-of"}
    await tap.release()
    await world.telegram.expect("steer t1", "does not offer it")
    await world.telegram.expect("did not get the steer")

    await world.telegram.command("steer t1 user_request")
    await world.telegram.expect("GATE_VIOLATION")
    await world.telegram.command("abort t1 explicit_abort")

    await world.telegram.expect("abort t1", ": delivered")
    assert len(tap.calls("turn/steer")) == 1


async def test_a_new_thread_whose_file_is_still_being_made_is_watched(world, tap):
    """Codex 0.177 has these words for it, now and then."""
    await tap.start()
    error = {"code": -32600, "message": "invalid paginated history lineage: missing source rollout"}

    def without_turns(frame):
        asked = frame.get("id") in [call["id"] for call in tap.calls("thread/turns/list")]
        return {"id": frame["id"], "error": error} if asked else frame

    tap.rewrite = without_turns
    thread = await world.thread()

    await thread.expect_state("idle")
    assert tap.calls("thread/turns/list", thread)


async def test_an_unknown_item_is_ignored_unless_the_thread_waits_on_it(world, tap, monkeypatch):
    monkeypatch.setattr(follower, "REQUEST_LAG", 0)
    await tap.start()
    thread = await world.thread()
    await thread.work()
    about_it = {"threadId": thread.id, "turnId": thread.turn}

    async def status(*flags):
        status = {"type": "active", "activeFlags": flags}
        await tap.inject(
            {"method": "thread/status/changed", "params": about_it | {"status": status}}
        )

    for method in ("item/started", "item/completed"):
        item = {"type": "hologram", "id": "h1"}
        await tap.inject({"method": method, "params": about_it | {"item": item}})
    await world.expect_silence()
    await status("waitingOnHologram")
    page = await world.telegram.expect("needs the keyboard")
    await status()

    await page.expect_closed("No longer asked")
