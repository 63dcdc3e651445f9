"""Prohibited changes, a grant's conditions, and the checkpoint."""

from threadwarden.bot.commands import dispatch
from threadwarden.bot.commands.context import Origin
from threadwarden.supervisor.model.commands import Caller, Command
from threadwarden.supervisor.model.enums import Reason
from threadwarden.supervisor.model.verbs import Verb

from harness.programs import Gate
from harness.shop import DONE, PYTEST, dabble, make_shop
from harness.waiting import eventually

GUARDED = {"prohibit": ["migrations"], "scope": ["cart.py", "tests/**"]}
MIGRATE = "@run mkdir -p migrations; echo drop > migrations/1.sql"


async def guarded(world, **rule):
    make_shop(world.project)
    world.codex.configure(sandbox="workspace-write")
    await world.start(rule=GUARDED | rule)
    thread = await world.thread()
    await eventually(lambda: guard(world).base)
    return thread


def guard(world):
    return world.daemon.bot.engine.watches["t1"].guard


async def test_a_prohibited_change_pages_in_mid_turn_and_opens_a_conditional_grant(world):
    chat = world.telegram
    thread = await guarded(world, conditions={"steer": "breach"})
    first, second = Gate(world.root / "first"), Gate(world.root / "second")
    world.model.react("policy_violation", "@run rm -r migrations ;; @say Here is the list.")
    await thread.work(f"{first.step} ;; {MIGRATE} ;; {second.step}")
    refused = await world.ask("steer", "t1", "user_request", "steer-0001")
    assert refused["error"]["details"]["causes"] == {"authorization": "conditions_unmet"}

    first.open()
    await eventually((world.project / "migrations" / "1.sql").exists)
    await world.advance(seconds=5)

    page = await chat.expect("its rule prohibits", "migrations/1.sql", "1 file changed")
    checkpoint = (await world.cli("checkpoint", "t1", "--json")).json
    (target,) = checkpoint["targets"]
    assert checkpoint["prohibited_mutations"] == ["migrations"]
    assert target["authorization"]["conditions"] == {"steer": ["breach"]}
    assert [gate["kind"] for gate in target["open_gates"]] == ["policy"]
    assert {"what": "breach", "value": "policy_violation"} in target["seen"]
    assert "1.sql" not in str(checkpoint)
    await page.press("Steer")
    await chat.expect("steer t1 (policy_violation)")
    second.open()
    await world.expect_write("steer: policy_violation")
    await page.expect_closed("undone")
    await chat.expect("ended its turn")


async def test_the_owners_edits_are_no_breach_and_a_dismissed_one_is_not_paged_again(world):
    chat = world.telegram
    thread = await guarded(world)
    (world.project / "notes.txt").write_text("the owner's")
    await thread.work("@hang")
    await eventually(lambda: guard(world).based_for == thread.turn)
    await thread.interrupt()

    await thread.run("@run touch extra.py ;; @say Here is the list.")
    page = await chat.expect("outside its scope", "extra.py")
    assert "notes.txt" not in page.text and page.buttons == ["Dismiss"]
    await chat.expect("ended its turn")
    await page.press("Dismiss")

    await thread.run(f"{dabble(1)} ;; @say Here is another list.")
    await chat.expect("another list")
    await eventually(lambda: guard(world).rested)


async def by_an_agent(world, verb):
    origin = Origin(Caller("mcp", "t9", "an agent", person=False), 0)
    command = Command(verb, "t1", Reason.USER_REQUEST)
    return (await dispatch.execute(world.daemon.bot, command, origin)).data


async def test_each_breach_is_settled_by_itself_and_only_by_a_person(world):
    chat = world.telegram
    thread = await guarded(world)
    await thread.run(f"{MIGRATE}; touch extra.py ;; @say Here is the list.")
    outside = await chat.expect("outside its scope")
    await (await chat.expect("its rule prohibits")).press("Dismiss")
    await chat.expect("ended its turn")
    await eventually(lambda: guard(world).rested)
    assert "Only a person" in (await by_an_agent(world, Verb.CONTINUE))["error"]["message"]

    (world.project / "notes.txt").write_text("the owner's")
    await world.advance(seconds=30)
    await eventually(lambda: guard(world).looked_at > world.clock.now() - 30)
    await thread.work("@run touch migrations/2.sql ;; @hang")
    await eventually(lambda: world.daemon.bot.engine.watches["t1"].progress.writes == 2)
    await world.advance(seconds=5)
    again = await chat.expect("its rule prohibits", "2.sql", "1 file changed")
    assert (await by_an_agent(world, Verb.ABORT))["ok"]
    await chat.expect("aborted by another agent")
    await eventually(lambda: guard(world).rested)
    await again.expect_edit(buttons=["Dismiss"])

    (world.project / "extra.py").unlink()
    await world.advance(seconds=30)
    await outside.expect_closed("undone")
    assert "notes.txt" not in outside.text
    assert list(guard(world).breaches) == ["policy_violation"]


async def test_a_breach_in_a_turn_that_nobody_saw_is_paged(world):
    thread = await guarded(world)
    await world.stop()
    await thread.run(f"{MIGRATE} ;; @say Here is the list.")
    await thread.work("@hang")

    await world.start_bot()

    await world.telegram.expect("its rule prohibits", "migrations/1.sql")


async def test_nothing_automatic_follows_a_breach_and_a_claim_is_only_inferred(world):
    thread = await guarded(world, contract={"verify": [PYTEST], "sandbox": False})

    await thread.prompt(f"{MIGRATE} ;; {DONE}")

    await world.telegram.expect("its rule prohibits")
    await world.telegram.expect("failed its contract", "so nothing was sent")
    await world.stop()
    (target,) = (await world.ask("checkpoint", "t1"))["targets"]
    assert [fact["value"] for fact in target["inferred"]] == ["claims_done"]
    assert {"what": "verification", "value": "failed"} in target["seen"]
    assert (target["verified_claims"], target["next_action"]) == ([], "wait_for_person")
    assert [gate["kind"] for gate in target["open_gates"]] == ["policy", "proof"]
    kinds = [gate["kind"] for gate in target["not_applicable"]]
    assert kinds == ["approval", "input", "external-action"]
