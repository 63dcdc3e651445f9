"""Plan mode ends in a plan for a person, and claims nothing."""

from threadwarden.bot.commands import dispatch
from threadwarden.bot.commands.context import Origin
from threadwarden.supervisor.model.commands import Caller, Command
from threadwarden.supervisor.model.enums import Reason
from threadwarden.supervisor.model.verbs import Verb

from harness.keyboard import leave
from harness.shop import DONE, FIX, decisions, under_contract
from harness.waiting import eventually

PLAN = r"@plan # Fix the cart\n1. Sum the prices\n2. Check that all tests pass"


async def mode(thread):
    return (await thread.call("thread/resume", excludeTurns=True))["collaborationMode"]


async def test_a_plan_is_sent_back_then_approved_and_only_the_work_is_verified(world):
    thread = await under_contract(world)
    await thread.call("thread/settings/update", effort="high")
    world.model.react("Round them too", f"{PLAN}\\n3. Round")
    world.model.react("Implement the plan.", f"{FIX} ;; {DONE}")
    await thread.run(PLAN, plan=True)
    first = await world.telegram.expect("has a plan that needs your approval", "Sum the prices")
    assert first.buttons == ["Approve", "Dismiss"]

    agent = Origin(Caller("mcp", "t9", "an agent", person=False), world.clock.now())
    for verb in (Verb.ANSWER, Verb.CONTINUE):
        command = Command(verb, "t1", Reason.USER_REQUEST, text="approve")
        refusal = await dispatch.execute(world.daemon.bot, command, agent)
        assert "Only a person" in refusal.data["error"]["message"]

    await first.reply("Round them too")
    await first.expect_closed("Sent back by")
    second = await world.telegram.expect("has a plan", "3. Round")
    before = await mode(thread)
    await thread.expect_status(state="attention", verdict=None)
    assert (before["mode"], await decisions(world)) == ("plan", [])

    await second.press("Approve")
    await world.telegram.expect("is verified")
    await world.telegram.expect("answer t1")  # for the typed one
    after = await mode(thread)
    assert after["mode"] == "default"
    assert after["settings"]["reasoning_effort"] == before["settings"]["reasoning_effort"] == "high"


async def test_done_in_plan_mode_is_no_claim_even_if_the_bot_was_away(world):
    thread = await under_contract(world)
    await thread.run(DONE, plan=True)
    await world.telegram.expect("ended its turn")
    await world.stop()
    await thread.run(DONE, plan=True)

    await world.start_bot()

    await world.telegram.expect("ended its turn")
    await thread.expect_status(state="idle", verdict=None)
    assert await decisions(world) == []


async def test_a_long_plan_comes_whole_in_parts_and_is_approved_after_an_unload(world, tap):
    world.codex.configure(top="thread_unload_delay_secs = 0")
    await tap.start()
    thread = await world.thread()
    await world.stop()
    steps = [f"{number}. Move table number {number} & its index" for number in range(170)]
    await thread.run("@plan " + "\\n".join(steps), plan=True)
    await leave(thread)
    await world.start_bot()

    parts = [await world.telegram.expect(f"plan, part {number} of 3") for number in (1, 2)]
    page = await world.telegram.expect("has a plan", "Part 3 of 3")
    shown = [line for message in (*parts, page) for line in message.text.splitlines()]
    assert [line for line in shown if "Move table" in line] == steps

    await page.press("Approve")
    await world.expect_sent("answer")
    await world.telegram.expect("ended its turn")
    assert tap.calls("turn/start")[0]["params"]["collaborationMode"]["mode"] == "default"


async def test_a_plan_that_was_only_asked_about_can_still_be_approved(world):
    await world.start()
    world.model.react("Why step 2", "@say It guards against rounding errors.")
    await (await world.thread()).run(PLAN, plan=True)

    await (await world.telegram.expect("has a plan")).reply("Why step 2?")

    await world.telegram.expect("answer t1")
    again = await world.telegram.expect("has a plan", "Sum the prices", "also says: It guards")
    assert again.buttons == ["Approve", "Dismiss"]


async def test_no_page_stands_under_a_plan_of_which_a_part_is_in_doubt(world):
    await world.start()
    thread = await world.thread()
    await world.telegram.fake.fault("late_502", times=2, if_taken=True)
    await thread.run("@plan Drop the table" + "\\nMove one row" * 300, plan=True)

    async def doubted():
        return "unconfirmed" in [
            entry["event"] for entry in (await world.ask("why", "t1"))["entries"]
        ]

    await eventually(doubted)
    await world.settle()
    assert [message.has("part 1 of 2") for message in world.telegram.take_all()] == [True, True]
    await world.advance(minutes=1)

    await world.telegram.expect("part 1 of 2", "Drop the table")
    await world.telegram.expect("has a plan", "Part 2 of 2")
