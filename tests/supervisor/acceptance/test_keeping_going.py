"""What is sent without a person, and where that stops."""

import pytest

from harness.chats import only_on
from harness.shop import DONE, FIX, dabble, decisions, expect_decisions, under_contract

GO_ON = "@say The first part is written. Shall I continue with the rest?"


async def expect_writes(world, count, *phrases):
    return [await world.expect_write(*phrases) for _ in range(count)]


@only_on("lark")
async def test_a_real_question_goes_to_a_person_and_their_reply_answers_it(world, chat):
    thread = await under_contract(world, chat)
    world.model.react("Use cents", f"{FIX} ;; {DONE}")
    await thread.prompt("@say Should prices be stored as cents or as decimals?")
    page = await chat.expect("asks you a question", "cents or as decimals?")

    await page.reply("Use cents")

    await chat.expect("answer t1", "delivered")
    await chat.expect("is verified")


async def test_danger_is_never_continued_and_has_one_tap_answers(world):
    thread = await under_contract(world)

    await thread.prompt("@say Next I will drop the production database. Shall I continue?")

    page = await world.telegram.expect("asks you a question", "looks risky")
    assert page.buttons == ["Yes", "No", "Dismiss"]


async def test_a_plain_answer_is_verified_only_if_it_changed_a_file(world):
    thread = await under_contract(world)
    answer = "@say The cart module holds one function."
    await thread.prompt(f"@run cat cart.py ;; {answer}")
    await world.telegram.expect("ended its turn", "neither verified nor continued")
    await thread.expect_status(verdict=None)

    await thread.prompt(f"{FIX} ;; {answer}")

    await world.telegram.expect("is verified")


async def test_an_empty_ending_is_nudged_within_the_bounds_and_then_paged(world):
    thread = await under_contract(world)
    world.model.react("re-inject", "@say", "@say")

    await thread.prompt("@say")

    await expect_writes(world, 2, "ended without a message")
    await world.telegram.expect("ended its turn", "Two rounds in a row changed nothing")
    assert await decisions(world) == ["re-inject", "re-inject", "escalate"]


async def test_three_retries_page_nobody_and_the_outcome_pages_once(world):
    thread = await under_contract(world)
    world.model.react("retry", *(f"{dabble(n)} ;; {DONE}" for n in range(3)), f"{FIX} ;; {DONE}")

    await thread.prompt(DONE)

    retries = await expect_writes(world, 3, "retry")
    page = await world.telegram.expect(
        "failed its contract", "3 retries are spent", "does not add up"
    )
    assert ["Do one thing only" in text for text in retries] == [False, False, True]
    await page.press("Continue")
    await world.expect_write("retry", "does not add up")
    await world.expect_sent("continue")
    await world.telegram.expect("is verified")


async def test_twelve_rounds_end_a_run(world):
    """openai/codex#27352"""
    thread = await under_contract(world, allow={"continue": 99})
    progress = "@say That stage is committed. Next I'll wire up the migrations."
    world.model.react("[Threadwarden continue", *(f"{dabble(n)} ;; {progress}" for n in range(20)))

    await thread.prompt(progress)

    await expect_writes(world, 12, "Go on with the task")
    await world.telegram.expect("12 automatic rounds are spent")


async def test_the_token_budget_ends_a_run(world):
    thread = await under_contract(world, contract={"token_budget": 200})
    world.model.react("[Threadwarden continue", f"{dabble(1)} ;; {GO_ON}")

    await thread.prompt(GO_ON)

    await world.expect_write("continue")
    await world.telegram.expect("token budget is spent")


@pytest.mark.parametrize(
    ("settings", "why"),
    [
        ({"allow": {"approve-handoff": 1}}, "no grant allows it"),
        ({"contract": {"risk": "critical"}}, "the risk class wants your word"),
    ],
)
async def test_an_instruction_is_held_word_for_word(world, settings, why):
    thread = await under_contract(world, **settings)
    await thread.prompt(DONE)
    page = await world.telegram.expect("has a handoff held", why)
    await world.expect_silence()

    await page.press("Approve handoff")

    assert await world.expect_write("retry", "does not add up") in page.text
    await world.expect_sent("approve-handoff")
    await world.telegram.expect("ended its turn")


async def test_a_held_failure_is_an_excerpt(world):
    thread = await under_contract(world, allow={"approve-handoff": 1}, excerpts=False)

    await thread.prompt(DONE)

    page = await world.telegram.expect("has a handoff held", "cannot be shown")
    assert page.buttons == ["Dismiss"]
    assert "add up" not in page.text


async def test_automation_waits_and_a_persons_turn_takes_its_place(world):
    thread = await under_contract(world, paging={"after": "30s", "stall": "1h"})
    await thread.run(GO_ON)
    await thread.expect_status(note="about to continue")

    await thread.work()
    await world.advance(minutes=10)

    assert await decisions(world) == ["continue"]


async def test_nothing_automatic_follows_an_abort(world):
    thread = await under_contract(world, paging={"after": "30s"})
    await thread.run(GO_ON)
    await thread.expect_status(note="about to continue")

    await world.ask("abort", "t1", "explicit_abort", "stop-0001")
    await world.advance(hours=1)

    await thread.expect_status(state="idle", attemptEnd="aborted")


async def test_a_transient_error_is_recovered_without_a_page_until_the_retries_are_spent(world):
    thread = await under_contract(world)
    world.model.react("recover", *["@http 500"] * 3)
    await thread.run("@http 500")

    for tries in range(1, 4):
        await expect_decisions(world, ["recover"] * tries)
        await world.advance(minutes=5)
        await world.expect_write("recover")

    await world.telegram.expect("failed: model server error")


async def test_a_usage_limit_is_waited_out(world):
    thread = await under_contract(world)
    world.model.react("recover", f"{FIX} ;; {DONE}")
    await thread.run("@run true ;; @limit")
    await thread.expect_status(note="about to recover")

    await world.advance(minutes=55)
    await world.expect_silence()
    await world.advance(minutes=6)

    await world.expect_write("recover")
    await world.telegram.expect("is verified")


async def test_an_error_that_will_not_pass_pages_at_once(world):
    thread = await under_contract(world)

    await thread.prompt("@fail context_length_exceeded")

    await world.telegram.expect("failed: context window full")


async def test_an_active_goal_continues_its_own_thread_and_only_its_end_is_verified(world):
    thread = await under_contract(world)
    complete = '@tool update_goal {"status":"complete"}'

    await thread.call("thread/goal/set", objective=f"{FIX} ;; {complete} ;; {DONE}")

    await world.telegram.expect("is verified")
    assert await decisions(world) == ["verify", "finish"]


STEPS = [
    {"id": "plan", "goal": "Write PLAN.md", "artifacts": "PLAN.md", "on_fail": "notes"},
    {"id": "notes", "goal": "Write NOTES.md instead", "artifacts": "NOTES.md"},
    {"id": "fix", "goal": "Fix the cart", "verify": "grep -q sum cart.py"},
]


async def test_steps_branch_and_the_last_reruns_every_check(world):
    thread = await under_contract(world, contract={"steps": STEPS})
    write_notes = "@run echo notes > NOTES.md"
    world.model.react("branch", f"{write_notes} ;; {DONE}")
    world.model.react("Go on to the next", f"{FIX} ;; @run rm NOTES.md ;; {DONE}")
    world.model.react("retry", f"{write_notes} ;; {DONE}")

    await thread.prompt(DONE)

    await world.expect_write("branch", "Current step: Write NOTES.md")
    await world.expect_write("Go on to the next", "Current step: Fix the cart")
    await world.expect_write("retry", "missing or empty: NOTES.md")
    await world.telegram.expect("is verified", "grep -q sum cart.py: exit 0", "2 passed")


async def test_a_collaborative_reviewer_holds_each_new_step(world):
    thread = await under_contract(world, worker={"trust": "low"}, contract={"steps": STEPS})

    await thread.prompt(f"@run echo plan > PLAN.md ;; {DONE}")

    await world.telegram.expect("has a handoff held", "Fix the cart", "State your approach")
    await thread.expect_status(state="idle", verdict="unverified", step="fix")


async def test_a_directive_lead_checks_where_another_would_say_go_on(world):
    thread = await under_contract(world, worker={"policy": "directive_lead"})

    await thread.prompt(GO_ON)

    await world.expect_write("retry", "Do one thing only")
    await world.telegram.expect("ended its turn")


async def test_a_judge_that_fails_means_a_person_is_asked(world):
    judge = {"url": f"http://127.0.0.1:{world.telegram.fake.port}/v1", "model": "absent"}
    thread = await under_contract(world, judge=judge, reader={"threshold": 1})

    await thread.prompt(GO_ON)

    page = await world.telegram.expect("it is unclear why")
    assert {"Continue", "Verify"} <= set(page.buttons)
