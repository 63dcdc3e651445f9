"""What the agent asks or tells a person while it works on."""

import json

from harness.keyboard import turns
from harness.programs import Gate
from harness.shop import FIX, under_contract

TAG = "send_user_message_question_reply"


def ask(*questions):
    return f"@tool request_user_input_async {json.dumps({'questions': questions})}"


async def answers(thread):
    messages = [i for turn in await turns(thread) for i in turn["items"] if "content" in i]
    texts = [message["content"][0]["text"].splitlines() for message in messages]
    return [json.loads(lines[1])[0] for lines in texts if lines[0] == f"<{TAG}>"]


async def test_a_question_pages_once_across_a_restart_and_one_tap_answers_it_once(world, tap):
    await tap.start()
    thread = await world.thread()
    await thread.prompt(
        ask({"title": "Which store?", "options": ["Redis", "SQLite"]}) + " ;; @wait"
    )
    page = await world.telegram.expect("needs your input", "Which store?", "works on meanwhile")
    assert page.buttons == ["Redis", "SQLite", "Dismiss"]
    await world.stop()
    await page.press("SQLite")
    await page.press("Redis")
    await world.start_bot()

    await world.expect_sent("answer", delivery="delivered")
    await world.telegram.expect("WRONG_STATE")
    await page.expect_closed("Answered by")
    await world.telegram.expect("ended its turn")
    (answer,) = await answers(thread)
    assert (answer["question"], answer["answer"]) == ("Which store?", "SQLite")
    assert json.loads(answer["questionItemId"])[::2] == ["request_user_input_async", 0]


async def test_the_keyboard_answers_one_of_two_and_plain_words_answer_neither(world):
    await world.start()
    thread = await world.thread()
    await thread.prompt(ask({"title": "Which store?"}, {"title": "Which port?"}) + " ;; @wait")
    store, port = [await world.telegram.expect(each) for each in ("Which store?", "Which port?")]
    item = (await thread.event(lambda e: e["params"].get("item", {}).get("questions")))["params"]
    name = json.dumps(["request_user_input_async", item["item"]["id"], 1])
    envelope = json.dumps([{"answer": "@hang ", "question": "Which port?", "questionItemId": name}])

    await world.owner.prompt(thread.id, f"<{TAG}>\n{envelope}\n</{TAG}>")
    await port.expect_closed("Answered at the keyboard")
    await world.owner.prompt(thread.id, "Look again @hang")
    await world.expect_model_saw("Look again")
    await world.advance(minutes=12)  # and one who waits for an answer has not stalled

    assert store.buttons == ["Dismiss"]
    await store.press("Dismiss")
    await world.stop()
    await world.start_bot()
    await thread.expect_status(state="progressing", open=[])


async def test_an_answer_after_the_turn_has_ended_starts_the_next(world, tap):
    await tap.start()
    thread = await world.thread()
    await thread.run("@ask Keep the old table? ;; @say The index is built.")
    page = await world.telegram.expect("Keep the old table?")
    await world.telegram.expect("ended its turn", "The index is built.")
    await page.expect_edit("an answer starts the next")

    await page.reply("Yes, until March")

    await world.telegram.expect("answer t1", ": delivered")
    await world.telegram.expect("ended its turn", "ok")
    assert [answer["answer"] for answer in await answers(thread)] == ["Yes, until March"]


async def test_a_question_outlasts_our_own_instruction_and_ends_with_the_attempt(world):
    thread = await under_contract(world)
    gate = Gate(world.root / "gate")
    world.model.react("Go on with", f"{gate.step} ;; {FIX} ;; @say Done. All tests pass.")
    await thread.run("@ask Round the total? ;; @say I have found the fault. Shall I go on?")
    page = await world.telegram.expect("Round the total?")
    await world.expect_write("Go on with")
    await page.expect_edit("works on meanwhile", buttons=["Yes", "No", "Dismiss"])

    gate.open()

    await world.telegram.expect("is verified")
    await page.expect_closed("No longer asked")


async def test_fifty_options_are_all_listed_and_a_huge_title_is_cut(world):
    await world.start()
    thread = await world.thread()
    many = {"title": "Which disk?", "options": [f"disk-{number}" for number in range(50)]}
    world.model.react("Go", ask(many, {"title": "Why " * 250_000, "options": ["A"]}) + " ;; @wait")
    world.model.react("disk-49", "@wait")
    await thread.prompt("Go")

    disks = await world.telegram.expect("Which disk?", "- disk-0\n", "- disk-49")
    huge = await world.telegram.expect("Why Why", "…")
    assert (len(disks.buttons), huge.buttons) == (9, ["Dismiss"])
    await disks.reply("DISK-49")
    await world.telegram.expect("answer t1", ": delivered")
    await huge.reply("Because")
    await world.telegram.expect("answer t1", ": delivered")
    await world.telegram.expect("ended its turn")
    assert [answer["answer"] for answer in await answers(thread)] == ["disk-49", "Because"]


async def test_a_message_pages_and_its_reply_goes_in_as_typed(world):
    await world.start()
    thread = await world.thread()
    await thread.prompt('@tool send_message_to_user_async {"message": "No deploy key."} ;; @wait')
    page = await world.telegram.expect("has a message for you", "No deploy key.")

    await page.reply("It is in the vault")

    await world.telegram.expect("answer t1", ": delivered")
    await world.telegram.expect("ended its turn")
    assert world.model.requests[-1]["input"][-1]["content"][0]["text"] == "It is in the vault"


async def test_an_answer_does_not_cancel_an_approval_that_is_open(world):
    await world.start()
    thread = await world.thread()
    await thread.prompt("@ask Which store? ;; @escalate true ;; @wait")
    question = await world.telegram.expect("Which store?")
    approval = await world.telegram.expect("needs your approval")

    await question.press("Yes")

    await world.telegram.expect("WRONG_STATE", "first")
    await thread.expect_state("attention")
    assert approval.buttons and question.buttons


async def test_a_question_that_a_goal_has_moved_on_from_in_a_gap_is_paged(world):
    await world.start()
    thread = await world.thread()
    await thread.run("@say Ready.")
    await world.telegram.expect("ended its turn")
    await world.stop()
    await thread.run("@ask Which region? ;; @say The build is ready.")
    await thread.call("thread/goal/set", objective="@hang")
    await world.expect_model_saw("@hang")

    await world.start_bot()

    await world.telegram.expect("needs your input", "Which region?")


async def test_an_answer_is_not_sent_into_the_owners_own_command(world):
    await world.start()
    thread = await world.thread()
    await thread.run("@ask Which store? ;; @say Built.")
    page = await world.telegram.expect("Which store?")
    await world.telegram.expect("ended its turn")
    gate = Gate(world.root / "gate")
    await thread.call("thread/shellCommand", command=gate.command)
    await page.expect_edit("works on meanwhile")

    await page.press("Yes")
    await world.telegram.expect("WRONG_STATE", "Answer again in a moment")
    gate.open()
    await page.expect_edit("an answer starts the next")
    await page.press("Yes")

    await world.expect_sent("answer", delivery="delivered")
    await world.telegram.expect("ended its turn", "ok")


async def test_what_was_not_yet_paged_outlasts_a_verdict(world):
    thread = await under_contract(world, paging={"after": "1h"})
    leak = '@tool send_message_to_user_async {"message": "The key has leaked."}'
    await thread.run(f"{leak} ;; {FIX} ;; @say Done. All tests pass.")
    await thread.expect_state("terminal")
    world.model.react("Rotated", "@hang")

    await world.advance(hours=2)

    await world.telegram.expect("is verified")
    await (await world.telegram.expect("The key has leaked.")).reply("Rotated")
    await world.telegram.expect("answer t1", ": delivered")
    await thread.expect_status(state="progressing", attempt=2)


async def test_the_same_question_again_is_one_page_that_answers_the_latest(world):
    await world.start()
    thread = await world.thread()
    await thread.prompt("@ask Where is the key? ;; " * 3 + "@wait")
    page = await world.telegram.expect("Where is the key?")
    await thread.event(lambda event: event["params"].get("item", {}).get("type") == "sleep")
    await world.expect_silence()

    await page.reply("In the vault")

    await world.telegram.expect("answer t1", ": delivered")
    await world.telegram.expect("ended its turn")
    asked = [item["id"] for item in (await turns(thread))[0]["items"] if item.get("questions")]
    assert [json.loads(each["questionItemId"])[1] for each in await answers(thread)] == asked[2:]


async def test_in_a_slack_thread_words_pick_their_question_and_abort_is_no_answer(world):
    await world.start(slack := world.slack)
    thread = await world.thread()
    world.model.react("8080", "@wait")
    await thread.prompt(ask({"title": "Which host?"}, {"title": "Which port?"}) + " ;; @wait")
    host, port = [await slack.expect(each) for each in ("Which host?", "Which port?")]

    await port.reply("8080")
    picker = await slack.expect("Which one is this for?", "1. Which host?", "2. Which port?")
    await picker.press("2")
    await slack.expect("answer t1", ": delivered")
    await picker.press("1")
    await slack.expect("IDEMPOTENCY_CONFLICT")
    await host.reply("abort")

    await slack.expect("Why abort t1?")
    assert [(a["question"], a["answer"]) for a in await answers(thread)] == [
        ("Which port?", "8080")
    ]
