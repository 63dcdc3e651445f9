"""Approvals and questions, answered from the phone."""

import pytest

from threadwarden.bot.commands.grammar import LONGEST_ANSWER

from harness.threads import ask_and_wait


async def test_an_approval_is_paged_in_both_chats_answered_in_one_and_closed_in_both(world):
    await world.start(world.telegram, world.slack)
    thread = await world.thread()

    await thread.prompt("@escalate touch pushed.txt")
    pages = [await chat.expect("t1 · shop · fix-login needs your approval") for chat in world.chats]
    for page in pages:
        assert page.has("touch pushed.txt")
        assert page.buttons == ["Approve", "Deny", "Abort"]

    await pages[0].press("Approve")
    await world.expect_sent("answer", delivery="delivered")
    for chat, page in zip(world.chats, pages, strict=True):
        await page.expect_closed("Approved by User 1001")
        assert chat.follows(await chat.expect("ended its turn"), page)
    assert (thread.cwd / "pushed.txt").exists()


async def test_denying_lets_the_turn_go_on_without_the_command(world, chat):
    await world.start(chat)
    thread = await world.thread()
    await thread.prompt("@escalate touch pushed.txt")
    page = await chat.expect("needs your approval")

    await page.reply("Deny")

    await chat.expect("answer t1", "delivered")
    await page.expect_closed("Denied by")
    await chat.expect("ended its turn")
    assert not (thread.cwd / "pushed.txt").exists()


async def test_a_file_change_is_shown_with_its_diff(world):
    await world.start()
    thread = await world.thread()
    await thread.prompt("@patch notes.txt")
    page = await world.telegram.expect("needs your approval", "add notes.txt\nhello")

    await world.telegram.command("answer t1 approve")

    await page.expect_closed("Approved")
    await world.telegram.expect("delivered")
    await world.telegram.expect("ended its turn")
    assert (thread.cwd / "notes.txt").read_text() == "hello\n"


async def test_an_answer_at_the_keyboard_closes_the_page(world, chat):
    await world.start(chat)
    thread = await world.thread()
    await thread.prompt("@escalate true ;; @hang")
    page = await chat.expect("needs your approval")

    await thread.answer_at_keyboard(decision="accept")

    await page.expect_closed("Answered at the keyboard")


async def test_a_button_never_approves_a_later_request(world):
    await world.start()
    thread = await world.thread()
    await thread.prompt("@escalate touch first ;; @escalate touch second")
    first = await world.telegram.expect("touch first")
    await world.telegram.fake.fault("500", "editMessageText", times=1000)  # its buttons stay up
    await thread.answer_at_keyboard(decision="decline")
    await world.telegram.expect("touch second")

    await first.press("Approve")
    await first.reply("/answer approve")

    for _ in range(2):
        await world.telegram.expect("WRONG_STATE", "no longer open")
    world.telegram.fake._faults.clear()
    await thread.expect_state("attention")
    assert list(thread.cwd.iterdir()) == []


async def test_a_double_tap_answers_once(world):
    await world.start()
    thread = await world.thread()
    await thread.prompt("@escalate touch first ;; @escalate touch second")
    page = await world.telegram.expect("touch first")

    await page.press("Approve")
    await page.press("Approve")

    await world.expect_sent("answer", delivery="delivered")
    await world.telegram.expect("IDEMPOTENCY_CONFLICT")
    await world.telegram.expect("touch second")
    assert [path.name for path in thread.cwd.iterdir()] == ["first"]


async def test_an_approval_typed_before_the_page_approves_nothing(world):
    await world.start()
    thread = await world.thread()
    await world.stop()
    await world.telegram.command("answer t1 approve")
    world.clock.skipped += 30
    await thread.prompt("@escalate touch pushed.txt")
    await thread.request()

    await world.start_bot()

    await world.telegram.expect("needs your approval")
    await world.telegram.expect("NOT_WARRANTED", "typed before")
    await thread.expect_state("attention")


async def test_without_excerpts_an_approval_can_only_be_denied(world, chat):
    await world.start(chat, excerpts=False)
    thread = await world.thread()
    await thread.prompt("@escalate touch private-name ;; @say private words")
    page = await chat.expect("needs your approval", "excerpts are off")
    assert page.buttons == ["Deny", "Abort"]

    await chat.command("answer t1 approve")
    await chat.expect("NOT_WARRANTED", "cannot be read in full")
    await page.press("Deny")

    await world.expect_sent("answer", delivery="delivered")
    await chat.expect("ended its turn")
    assert "private" not in str(chat.fake.calls)


@pytest.mark.parametrize(
    "command", ["echo " + "x" * 3000, "curl -H 'Authorization: Bearer abcdef123456789' localhost"]
)
async def test_a_command_that_is_cut_or_redacted_cannot_be_approved(world, command):
    await world.start()
    thread = await world.thread()

    await thread.prompt(f"@escalate {command}")

    page = await world.telegram.expect("cannot be shown in full")
    assert page.buttons == ["Deny", "Abort"]
    assert "abcdef123456789" not in page.text


async def test_a_question_takes_an_option_or_any_text(world, chat):
    await world.start(chat)
    thread = await world.thread()
    await thread.prompt(
        f"{ask_and_wait('Keep the old table?')} ;; {ask_and_wait('And the index?')}"
    )
    page = await chat.expect("needs your input", "Keep the old table?")
    assert page.buttons == ["Yes", "No", "Abort"]

    await page.press("No")
    await world.expect_sent("answer", delivery="delivered")
    second = await chat.expect("And the index?")
    await world.expect_model_saw(r"[\"No\"]")
    await second.reply("continue with a < b && c")

    await chat.expect("delivered")
    await chat.expect("ended its turn")
    await world.expect_model_saw("continue with a < b && c")


async def test_several_questions_are_asked_in_turn_and_sent_together(world):
    await world.start()
    thread = await world.thread()
    options = '[{"label":"A","description":"a"},{"label":"B","description":"b"}]'
    questions = ",".join(
        f'{{"id":"{name}","header":"h","question":"Which {name}?","options":{options}}}'
        for name in ("host", "port")
    )
    await thread.prompt(f'@tool request_user_input {{"questions":[{questions}]}}')
    page = await world.telegram.expect("(1/2) Which host?")

    await page.press("B")
    await page.expect_edit("(2/2) Which port?")
    await page.reply("8080")

    await world.telegram.expect("delivered")
    await world.telegram.expect("ended its turn")
    await world.expect_model_saw(r"\"host\":{\"answers\":[\"B\"]}")
    await world.expect_model_saw(r"\"port\":{\"answers\":[\"8080\"]}")
    assert (await thread.status())["grant"]["remaining"]["answer"] == 19


async def test_a_turn_that_ends_in_a_question_waits_and_its_answer_starts_the_next(world, chat):
    await world.start(chat)
    thread = await world.thread()
    await thread.run("@say Postgres or SQLite?")
    page = await chat.expect("asks you a question", "Postgres or SQLite?")
    await thread.expect_status(state="attention", verdict=None)

    await chat.command(f"answer t1 {'x' * (LONGEST_ANSWER + 1)}")
    await chat.expect("limit is 4000")
    await chat.command("answer t1 SQLite,\nplease")

    await chat.expect("answer t1", "delivered")
    await world.expect_model_saw(r"SQLite,\nplease")
    await page.expect_closed("Answered by")
    await chat.expect("ended its turn")
    await thread.expect_status(state="idle", verdict=None)
    await thread.run("@say Done. The tables are migrated.")
    await chat.expect("ended its turn")
    await thread.expect_status(state="idle", verdict="unverified")


@pytest.mark.usefixtures("patient_receipts")
async def test_the_command_line_answers_only_what_has_been_paged_or_shown(world):
    await world.start(paging={"after": "1h"})
    thread = await world.thread()
    await thread.prompt("@escalate touch pushed.txt")
    await thread.expect_state("attention")

    refused = await world.cli("answer", "t1", "approve")
    assert (refused.code, "threadwarden show t1" in refused.err) == (1, True)
    assert "touch pushed.txt" in (await world.cli("show", "t1")).out
    assert "delivered" in (await world.cli("answer", "t1", "approve")).out

    await thread.ended()
    assert (thread.cwd / "pushed.txt").exists()


async def test_renew_and_send_is_offered_only_for_the_request_that_was_shown(world):
    await world.start(allow={"answer": 1})
    thread = await world.thread()
    wait = "@run while [ ! -e go ]; do sleep 0.1; done"
    await thread.prompt(f"@escalate true ;; {wait} ;; @escalate touch one ;; @escalate touch two")
    await (await world.telegram.expect("needs your approval")).press("Approve")
    await world.expect_sent("answer")
    await thread.expect_state("progressing")

    await world.telegram.command("answer t1 approve")
    assert (await world.telegram.expect("answer is spent")).buttons == []

    (thread.cwd / "go").touch()
    await world.telegram.expect("touch one")
    await world.telegram.command("answer t1 approve")
    refusal = await world.telegram.expect("answer is spent")
    asked = await thread.event(lambda event: "id" in event and "touch one" in str(event))
    await world.owner.rpc.answer(asked["id"], {"decision": "decline"})
    await world.telegram.expect("touch two")
    await refusal.press("Renew and send")
    await world.telegram.expect("no longer open")


async def test_an_approval_typed_just_before_the_page_approves_nothing(world):
    await world.start()
    thread = await world.thread()
    await world.telegram.fake.fault("429", "getUpdates", times=3, seconds=1)
    await world.telegram.command("status")  # ends the poll that is open
    await world.telegram.expect("1 thread")
    world.telegram.fake.clock = lambda: world.clock.now() + 60  # dates alone would let it pass

    await world.telegram.command("answer t1 approve")
    await thread.prompt("@escalate touch pushed.txt")

    await world.telegram.expect("needs your approval")
    await world.telegram.expect("Refused")
    await thread.expect_state("attention")


@pytest.mark.parametrize("reply", ["here", "continue", "/tmp/out is fine"])
async def test_a_reply_that_looks_like_a_verb_is_still_the_answer(world, reply):
    await world.start()
    await (await world.thread()).prompt(ask_and_wait("Where should it go?"))

    await (await world.telegram.expect("needs your input")).reply(reply)

    await world.expect_model_saw(rf"[\"{reply}\"]")
    await world.telegram.expect("answer t1")
    await world.telegram.expect("ended its turn")


async def test_a_thread_that_waits_for_an_answer_is_kept_loaded_until_it_is_dismissed(world):
    world.codex.configure(top="thread_unload_delay_secs = 1")
    await world.start()
    asking, other = await world.thread(), await world.thread("other")
    await asking.run("@run sleep 0.5 ;; @say Postgres or SQLite?")
    await world.telegram.expect("asks you a question")
    await asking.call("thread/unsubscribe")
    await other.run("@say Done.")
    await world.telegram.expect("other ended")
    await other.call("thread/unsubscribe")

    await other.expect_status(sight="unloaded")
    assert (await asking.status())["sight"] == "live"

    await world.ask("dismiss", "t1")
    await asking.expect_status(sight="unloaded")
