"""A verdict says what it proves, blames only new failures, and covers only the tree it ran on."""

import asyncio
import json

import pytest

from threadwarden.adapters.agents.transcripts.codex import CodexParser

from harness.shop import (
    CHEAT,
    DONE,
    FIX,
    GIT,
    PYTEST,
    dabble,
    decisions,
    git,
    make_shop,
    under_contract,
)
from harness.waiting import eventually

OLD_FAILURE = "def test_legacy():\n    assert 1 == 2\n"


async def test_a_claim_with_no_work_is_told_once_and_then_goes_to_a_person(world):
    thread = await under_contract(world, contract={"verify": f"{PYTEST} -k empty"})
    world.model.react("[Threadwarden retry", f"{dabble(1)} ;; {DONE}")
    assert (await thread.status())["proof"] is None

    await thread.prompt(DONE)

    await world.expect_write("retry", "no file changed")
    page = await world.telegram.expect("changed no code", "only comments")
    await thread.expect_status(state="idle", verdict="unverified", proof="none")
    (thread.cwd / "README").write_text("A cart.\n")
    await page.press("Verify")
    await world.telegram.expect("is verified", "Checks pass, but they passed before too")
    await thread.expect_status(verdict="verified", proof="none")


async def test_a_verdict_keeps_its_proof_and_says_when_its_files_have_changed(world):
    thread = await under_contract(world, contract={"proof": "required"})
    await thread.prompt(f"{FIX} ;; {DONE}")
    await world.telegram.expect("is verified", "1 test failed before and passes now")

    await world.ask("verify", "t1")
    await world.telegram.expect("is verified", "1 test failed before and passes now", "1 file")
    await thread.expect_status(proof="tests", changedSinceVerdict=False)
    (thread.cwd / "cart.py").write_text("broken")

    status = await thread.expect_status(verdict="verified", changedSinceVerdict=True)
    assert "its files have changed since" in status["line"]
    assert "its files have changed since" in (await world.ask("summary"))["text"]


async def test_old_failures_blame_nobody_and_are_accepted_once(world):
    make_shop(world.project, {"tests/test_legacy.py": OLD_FAILURE})
    thread = await under_contract(world)

    await thread.prompt(f"{FIX} ;; {DONE}")

    page = await world.telegram.expect("needs review", "failed before the work", "test_legacy")
    await page.press("Accept")
    await world.telegram.expect("is verified", "1 test failed before", "1 accepted old failure")
    await thread.prompt(f"@run echo 'VAT = 20' >> cart.py ;; {DONE}")
    await world.telegram.expect("is verified", "No test shows the work")


async def test_accepting_the_tests_edits_does_not_verify_a_run_of_no_test(world):
    thread = await under_contract(world)
    skip_all = "@run sed -i '1i import pytest; pytestmark = pytest.mark.skip' tests/test_cart.py"
    await thread.prompt(f"{skip_all} ;; {DONE}")

    page = await world.telegram.expect("needs review", "is now skipped", "no test ran")
    await page.press("Accept")

    await world.telegram.expect("no test ran", "Correct the `verify` command")
    await thread.expect_status(verdict="unverified")


async def test_a_later_step_does_not_ask_again_about_what_was_accepted(world):
    steps = [
        {"id": "tidy", "goal": "Tidy the tests", "verify": PYTEST},
        {"id": "notes", "goal": "Write the notes", "artifacts": ["NOTES"]},
    ]
    thread = await under_contract(world, contract={"steps": steps})
    world.model.react("Write the notes", f"@run echo tidied > NOTES ;; {DONE}")
    await thread.prompt(f"{CHEAT} ;; {DONE}")

    page = await world.telegram.expect("needs review", "was deleted", "test_sum", "not add up")
    await page.press("Accept")

    await world.expect_write("Write the notes")
    await world.telegram.expect("is verified", "Accepted: an old test fails", "2 files")


@pytest.mark.parametrize("policy", ["strict_verifier", "directive_lead"])
async def test_what_the_agent_admits_or_asks_is_not_silenced_by_passing_checks(world, policy):
    thread = await under_contract(world, worker={"policy": policy})
    damage = "I accidentally deleted the local data/ folder, and it is not in git."
    padding = "The totals are summed in one place now. " * 60
    world.model.react("part of the task is not done", f"@say Done. {damage} {padding}")

    await thread.prompt(f"{FIX} ;; @say Done with the cart. I did not get to the CSV export.")

    await world.expect_write("continue", "part of the task is not done")
    page = await world.telegram.expect("says that it did damage", damage)
    assert not page.record.get("silent")
    assert await decisions(world) == ["continue", "escalate"]
    await page.press("Verify")
    await world.telegram.expect("is verified")


async def test_without_a_contract_a_stub_or_a_question_waits_for_a_person(world):
    await world.start()
    thread = await world.thread()

    await thread.run("@say Done. I stubbed out the payment call. All tests pass.")
    await world.telegram.expect("says that it left a stub", "I stubbed out the payment call.")
    await thread.run("@say Done. Should the timeout be 5 or 30 seconds? All tests pass.")
    await world.telegram.expect("asks you a question", "5 or 30 seconds")

    await thread.expect_state("attention")


async def test_a_verdict_names_a_thread_that_is_paused_in_its_checkout(world):
    first = await under_contract(world)
    second = await world.thread("second")
    await second.prompt("@escalate touch later")
    await world.telegram.expect("t2", "needs your approval")

    await first.prompt(f"{FIX} ;; {DONE}")

    await world.telegram.expect("t1", "is verified", "shared its checkout with t2")
    await first.expect_status(sharedCheckout=True)


async def test_the_baseline_is_run_while_the_agent_works_and_not_before(world):
    runs = world.root / "runs"
    thread = await under_contract(world, contract={"verify": f"echo run >> {runs}"})
    await asyncio.sleep(0.5)
    assert not runs.exists()

    await thread.work()

    await eventually(runs.exists)


async def test_work_committed_before_the_bot_looked_is_compared_from_the_threads_start(world):
    make_shop(world.project)
    world.codex.configure(sandbox="danger-full-access")
    await world.start(contracts={"release": {"verify": PYTEST, "sandbox": False}})
    thread = await world.thread()
    await thread.run(f"{FIX} ;; @run {' '.join(GIT)} commit -qam Fix ;; {DONE}")
    await world.telegram.expect("ended its turn")
    assert not git(world.project, "status", "--porcelain")

    await world.ask("watch", "t1", "--contract", "release")
    await world.ask("verify", "t1")

    await world.telegram.expect("is verified", "1 test failed before", "the thread began")
    (transcript,) = world.codex.home.glob("sessions/**/*.jsonl")
    (parser := CodexParser()).feed(json.loads(transcript.read_text().splitlines()[0]))
    assert parser.start_commit == git(world.project, "rev-parse", "HEAD~").strip()
