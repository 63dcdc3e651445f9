"""A skill is handed over only when what was observed warrants it."""

from threadwarden.bot.commands import dispatch
from threadwarden.bot.commands.context import Origin
from threadwarden.supervisor.model.commands import Caller, Command
from threadwarden.supervisor.model.verbs import Verb

from harness.programs import Gate
from harness.threads import PLAIN_TOOLS
from harness.waiting import eventually
from harness.world import EVERYTHING

FAILING = " ;; ".join(["@run false pytest"] * 3)
TRIGGER = {"handoff": [{"skill": "careful-tests", "when": "Tests failing"}]}


async def fail_tests(thread, then):
    """Only once the bot has joined the turn, since it counts no run from before."""
    joined = Gate(thread.world.root / "joined")
    await thread.work(f"{joined.step} ;; {FAILING} ;; {then}")
    joined.open()


async def decided(world):
    entries = (await world.ask("log", "t1"))["entries"]
    return [(e["decision"], e["reason"]) for e in entries if e["event"] == "handoff"]


async def test_a_trigger_sends_under_a_grant_and_only_once(world):
    world.add_skill()
    await world.start(allow=EVERYTHING | {"handoff": 2}, rule=TRIGGER)
    thread, gate = await world.thread(), Gate(world.root / "gate")
    world.model.react("skill handoff", f"{FAILING} ;; @say Here is the list.")

    await fail_tests(thread, then=gate.step)
    await eventually(lambda: decided(world))
    gate.open()

    await world.expect_write("Skill: careful-tests", "several test runs in a row have failed")
    await world.telegram.expect("ended its turn")
    assert await decided(world) == [("send", "granted")]


async def test_without_that_grant_it_is_held_for_a_person(world):
    world.add_skill()
    await world.start(rule=TRIGGER)
    thread, gate = await world.thread(), Gate(world.root / "gate")

    await fail_tests(thread, then=gate.step)

    page = await world.telegram.expect("has a handoff held", "no grant allows it")
    await page.press("Approve handoff")
    await world.expect_sent("approve-handoff")
    gate.open()
    await world.expect_write("Skill: careful-tests")
    await world.telegram.expect("ended its turn")
    assert await decided(world) == [("defer", "not_granted")]


async def test_a_skill_that_is_in_use_or_unreadable_is_rejected(world):
    for name in ("careful-tests", "named", "hollow", "fresh"):
        world.add_skill(name)
    skills = world.codex.home / "skills"
    (skills / "hollow" / "SKILL.md").write_text("---\nname: hollow\ndescription: Empty.\n---\n")
    await world.start()
    thread = await world.thread()
    await thread.work(f"Use $named. @run cat {skills}/careful-tests/SKILL.md ;; @hang")
    await eventually(lambda: len(world.daemon.bot.engine.watches["t1"].attempt.skills) == 2)

    for name, message in (
        ("careful-tests", "already using"),
        ("named", "already using"),
        ("hollow", "cannot be read in full"),
    ):
        assert message in (await world.ask("handoff", "t1", name))["error"]["message"]
    held = await world.ask("handoff", "t1", "fresh", "--", "It", "retries", "blindly")

    assert held["handoff"]["why_now"] == "It retries blindly"
    await world.telegram.expect('quoted as data: "It retries blindly"')
    assert [decision for decision, _ in await decided(world)] == [*["reject"] * 3, "defer"]


async def test_a_skill_goes_once_and_an_agents_reason_is_an_excerpt(world):
    for name in ("careful-tests", "found"):
        world.add_skill(name)
    await world.start(excerpts=False)
    chat, thread, gate = (
        world.telegram,
        await world.thread(model=PLAIN_TOOLS),
        Gate(world.root / "gate"),
    )
    read = f"@run cat {world.codex.home}/skills/found/SKILL.md"
    world.model.react("skill handoff", f"{read} ;; @hang")
    await thread.work(gate.step)
    await eventually(lambda: world.daemon.bot.engine.watches["t1"].progress.commands_running)
    hint = (await world.cli("handoff", "t1", "careful-tests")).out.split("threadwarden ")[-1]
    await chat.expect("has a handoff held")
    assert (await world.ask(*hint.split()))["delivery"] == "accepted"

    assert (
        "already using" in (await world.ask("handoff", "t1", "careful-tests"))["error"]["message"]
    )
    command = Command(Verb.HANDOFF, "t1", skill="found", text="It printed the payroll")
    agent = Caller("mcp", "t9", "an agent", person=False)
    await dispatch.execute(world.daemon.bot, command, Origin(agent, 0))
    page = await chat.expect("has a handoff held", "cannot be shown")
    assert "payroll" not in page.text
    gate.open()

    await world.expect_write("Skill: careful-tests")
    await page.expect_closed("has taken the skill up")
