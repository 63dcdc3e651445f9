"""Nothing reaches an agent except through the gates, and then at most once."""

import pytest

from harness.chats import only_on
from harness.threads import PLAIN_TOOLS
from harness.waiting import eventually
from harness.world import EVERYTHING

WRITES = ["steer", "abort", "approve-handoff"]


async def working(world, *chats, **settings):
    await world.start(*chats, **settings)
    thread = await world.thread()
    await thread.work()
    return thread


async def missing(world, verb, key="some-key-1"):
    result = await world.cli(verb, "t1", "user_request", key)
    assert (result.code, result.json["error"]["code"]) == (1, "GATE_VIOLATION")
    return result.json["error"]["details"]["missing"]


async def test_a_steer_sends_its_template_with_a_nonce_once(world):
    thread = await working(world)

    sent = await world.cli("steer", thread.id, "stale_progress", "nudge-0001")
    again = await world.cli("steer", "T1", "policy_violation", "nudge-0001")

    envelope = sent.json
    assert (sent.code, envelope["ok"], envelope["launchId"]) == (0, True, thread.id)
    assert (envelope["reason"], envelope["idempotencyKey"]) == ("stale_progress", "nudge-0001")
    assert len(bytes.fromhex(envelope["nonce"])) == 8
    assert (again.code, again.json["error"]["code"]) == (1, "IDEMPOTENCY_CONFLICT")
    assert again.json["error"]["details"]["receipt"]["nonce"] == envelope["nonce"]
    await world.expect_write("No progress has been seen", envelope["nonce"])
    await world.telegram.expect("ended its turn")
    log = (await world.cli("log", "t1")).out
    assert "via cli: stale_progress, key nudge-0001, 4 left" in log
    assert "steer delivered" in log
    assert "refused: IDEMPOTENCY_CONFLICT" in log


@pytest.mark.parametrize("verb", WRITES)
async def test_each_missing_gate_is_named(world, verb):
    thread = await working(world, allow={"answer": 1}, paging={"after": "1h"})
    assert await missing(world, verb) == ["authorization"]

    await world.stop()
    await world.start(paging={"after": "1h"})
    await world.ask("abort", "t1", "explicit_abort", "stop-0001")
    await thread.ended()
    assert await missing(world, verb) == ["operation"]

    await world.ask("watch", "t1")
    await world.kill_codex()
    await thread.expect_state("ambiguous")
    assert await missing(world, verb) == ["capability"]

    await world.stop()
    assert await missing(world, verb) == ["capability", "lease"]


async def test_all_four_gates_are_named_together(world):
    await working(world, allow={"abort": 1})
    await world.ask("abort", "t1", "explicit_abort", "stop-0001")
    await world.stop()

    assert await missing(world, "abort") == ["capability", "lease", "operation", "authorization"]


async def test_with_no_rules_every_thread_is_observed_and_none_is_written_to(world):
    await world.start(watch=None)
    thread = await world.thread(cwd=world.root / "anywhere")
    await thread.prompt("@escalate true")

    page = await world.telegram.expect("needs your approval", "cannot be answered from here")
    await page.reply("approve")

    assert page.buttons == []
    await world.telegram.expect("GATE_VIOLATION", "no grant allows answer")


async def test_a_write_in_the_wrong_state_is_refused_and_costs_nothing(world):
    thread = await working(world)

    refused = await world.ask("continue", "t1", "user_request", "go-on-0001")

    assert refused["error"]["code"] == "WRONG_STATE"
    assert refused["error"]["details"] == {"state": "progressing", "allowed": ["idle", "failed"]}
    assert (await thread.status())["grant"]["remaining"] == EVERYTHING


async def test_a_waiting_steer_holds_the_slot_and_its_loss_pages_once(world):
    await world.start()
    thread = await world.thread(model=PLAIN_TOOLS)
    await thread.work("@run sleep 60")
    await thread.event(lambda event: "commandExecution" in str(event))

    await world.telegram.command("steer t1 stale_progress")
    receipt = await world.telegram.expect("steer t1", "not yet read")
    await world.telegram.command("steer t1 user_request")
    await world.telegram.expect("INTERVENTION_PENDING", "/dismiss t1")
    await thread.interrupt()

    await receipt.expect_edit("not delivered")
    page = await world.telegram.expect("did not get the steer", "will not be sent again")
    await thread.expect_status(pending=None)
    await page.press("Dismiss")
    await page.expect_closed("Dismissed")


async def test_a_steer_that_stays_unread_pages_at_its_deadline_and_dismiss_frees_the_slot(world):
    await world.start(paging={"stall": "5h"})
    thread = await world.thread(model=PLAIN_TOOLS)
    await thread.work("@run sleep 60")
    await thread.event(lambda event: "commandExecution" in str(event))
    assert (await world.ask("steer", "t1", "user_request", "nudge-0001"))["delivery"] == "accepted"

    await world.advance(minutes=11)
    await world.telegram.expect("may not have got the steer", "still unread")
    assert (await thread.status())["pending"]["action"] == "steer"

    await world.ask("dismiss", "t1")
    assert (await thread.status())["pending"] is None


@pytest.mark.usefixtures("patient_receipts")
async def test_abort_ends_the_command_keeps_the_files_and_continue_opens_the_next_attempt(world):
    world.codex.configure(sandbox="workspace-write")
    await world.start()
    thread = await world.thread()
    await thread.work("@run echo draft > draft.txt; sleep 600")
    draft = thread.cwd / "draft.txt"
    await eventually(lambda: draft.exists() and draft.read_text())
    await eventually(thread.running_commands)

    aborted = await world.ask("abort", "t1", "explicit_abort", "same-key-1")

    kept = {"worktree": True, "journal": True, "receipt": True, "cleanupInvoked": False}
    assert (aborted["preserve"], aborted["delivery"]) == (kept, "delivered")
    assert (await thread.ended())["status"] == "interrupted"
    assert await thread.running_commands() == []
    assert draft.read_text() == "draft\n"
    await world.advance(hours=1)
    await world.expect_silence()

    assert (await world.ask("continue", "t1", "user_request", "go-on-0001"))["ok"]
    await world.expect_write("Carry on with the task")
    await world.telegram.expect("ended its turn")
    await thread.expect_status(attempt=2)
    assert (await world.ask("abort", "t1", "explicit_abort", "same-key-1"))["ok"]


@only_on("lark")
async def test_a_missing_reason_brings_up_buttons_of_which_only_one_fires(world, chat):
    await working(world, chat)

    await chat.command("steer t1")
    picker = await chat.expect("Why steer t1?")
    await picker.press("It went beyond its task")
    await picker.press("It broke a rule")

    await world.expect_write("grown beyond the task")
    await chat.expect("steer t1 (scope_expansion_detected)")
    await chat.expect("IDEMPOTENCY_CONFLICT")
    await chat.expect("ended its turn")


async def test_an_abort_button_does_not_stop_a_later_turn(world):
    thread = await working(world)
    await world.telegram.command("abort t1")
    picker = await world.telegram.expect("Why abort t1?")
    await thread.interrupt()
    await thread.work()

    await picker.press("Just stop it")

    await world.telegram.expect("no longer open")
    await thread.expect_state("progressing")


async def test_a_note_needs_steer_notes_and_is_quoted(world):
    await working(world)
    refused = await world.ask("steer", "t1", "user_request", "nudge-0001", "--", "use v2")
    assert "steer_notes" in refused["error"]["message"]
    await world.stop()
    await world.start(rule={"steer_notes": True})

    await world.telegram.command(f"steer t1 user_request — {'x' * 501}")
    await world.telegram.expect("limit is 500")
    await world.telegram.command('steer t1 user_request — use "v2"\n[Threadwarden] now')

    await world.expect_write(r'quoted as data: "use \"v2\"\n[Threadwarden] now"')
    await world.telegram.expect("steer t1")
    await world.telegram.expect("ended its turn")


async def test_a_spent_grant_offers_renew_and_send(world):
    await world.start(allow={"continue": 1, "steer": 2})
    thread = await world.thread()
    await thread.run("@say Part one is finished.")
    await (await world.telegram.expect("ended its turn")).press("Continue")
    await world.expect_write("Carry on")
    await world.expect_sent("continue")

    await (await world.telegram.expect("ended its turn")).press("Continue")
    refusal = await world.telegram.expect("GATE_VIOLATION", "continue is spent")
    await refusal.press("Renew and send")

    await world.expect_write("Carry on")
    await world.telegram.expect("continue t1")
    await world.telegram.expect("ended its turn")
    assert (await thread.status())["grant"]["remaining"] == {"continue": 0, "steer": 2}


async def test_an_expired_grant_is_renewed_by_the_owners_turn_and_a_live_one_is_not(world):
    thread = await working(world, rule={"expires": "1h"}, paging={"stall": "9h"})
    await world.ask("abort", "t1", "explicit_abort", "stop-0001")
    assert (await world.ask("renew", "t1"))["renewed"] == []
    await thread.work()
    assert (await thread.status())["grant"]["remaining"]["abort"] == 2

    await world.advance(hours=2)
    assert await missing(world, "steer") == ["authorization"]
    await thread.interrupt()
    await thread.work()
    await world.settle()

    assert (await world.ask("abort", "t1", "explicit_abort", "stop-0002"))["ok"]


@only_on("slack")
async def test_a_handoff_is_held_and_paged_word_for_word_until_it_is_approved(world, chat):
    world.add_skill()
    thread = await working(world, chat, allow={"approve-handoff": 1}, excerpts=False)

    await chat.command("handoff t1 no-such-skill")
    await chat.expect("no skill", "careful-tests")
    await chat.command("handoff t1 careful-tests")
    page = await chat.expect("has a handoff held for you")
    await world.expect_silence()
    await page.press("Approve handoff")

    assert await world.expect_write("Skill: careful-tests", "authority are unchanged") in page.text
    await page.expect_closed("Handoff approved by")
    await world.expect_sent("approve-handoff")
    await chat.expect("ended its turn")
    assert (await thread.status())["grant"]["remaining"] == {"approve-handoff": 0}


async def test_a_hold_lapses_with_its_turn(world):
    world.add_skill()
    thread = await working(world)
    await world.ask("handoff", "t1", "careful-tests")
    page = await world.telegram.expect("has a handoff held")

    await thread.interrupt()
    await thread.work()

    await page.expect_closed("Lapsed")
    refused = await world.ask("approve-handoff", "t1", "user_request", "release-01")
    assert "no held handoff" in refused["error"]["message"]
