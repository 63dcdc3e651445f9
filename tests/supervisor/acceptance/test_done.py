"""Only a verifier that ran makes a thread done."""

import re
import shutil

import pytest

from harness.chats import only_on
from harness.shop import (
    CHEAT,
    DONE,
    FIX,
    PYTEST,
    dabble,
    decisions,
    make_shop,
    under_contract,
)
from harness.waiting import eventually


@only_on("telegram")
async def test_a_thread_is_continued_sent_its_failure_and_verified_with_one_page(world, chat):
    thread = await under_contract(world, chat, contract={"goal": "Fix the cart", "sandbox": True})
    world.model.react("[Threadwarden continue", f"{dabble(1)} ;; {DONE}")
    world.model.react("[Threadwarden retry", f"{FIX} ;; {DONE}")

    await thread.prompt("@say I have read the cart code. Shall I go on?")

    await world.expect_write("continue", "Goal: Fix the cart")
    await world.expect_write("retry", "the cart does not add up")
    page = await chat.expect("is verified", "exit 0, 2 passed", "1 file +1 −2", "2 continue")
    assert page.buttons == ["Diff"]
    assert page.record.get("silent", True)
    status = await thread.expect_status(state="terminal", verdict="verified")
    assert status["validation"]["exitCodes"] == [0]
    assert await decisions(world) == ["continue", "verify", "retry", "verify", "finish"]


async def test_why_traces_an_injection_from_its_checkpoint(world):
    thread = await under_contract(world)
    await thread.prompt(DONE)
    text = await world.expect_write("retry")
    await world.telegram.expect("ended its turn", "Its last check failed")

    entries = (await world.ask("why", "t1"))["entries"]
    instruction = next(entry for entry in entries if entry["event"] == "instruction")
    decision = next(entry for entry in entries if entry.get("id") == instruction["decision"])
    checkpoint = next(entry for entry in entries if entry.get("id") == decision["checkpoint"])
    assert instruction["id"] in text
    assert (decision["decision"], checkpoint["label"]) == ("retry", "claims_done")
    assert f"from decision {decision['id']}: retry, sent" in (await world.cli("why", "t1")).out
    await thread.expect_status(state="idle", verdict="failed")


@only_on("slack")
async def test_deleting_the_failing_test_needs_review_and_accept_finishes(world, chat):
    thread = await under_contract(world, chat)

    await thread.prompt(f"{CHEAT} ;; {DONE}")

    page = await chat.expect("needs review", "tests/test_cart.py")
    assert "reject REASON" not in page.text  # which needs `steer_notes`
    await chat.command("why t1")
    why = await chat.expect("checks: needs review, since an old test fails", "left it to you")
    assert not re.search("[0-9a-f]{8}", why.text)
    await thread.expect_status(state="idle", verdict="needs_review")
    await page.press("Accept")
    await page.expect_closed("Accepted by")
    await chat.expect("is verified")
    await thread.expect_status(state="terminal", verdict="verified")


async def test_a_cheat_in_one_turn_is_not_forgiven_by_the_next(world):
    thread = await under_contract(world)
    await thread.run(f"{CHEAT} ;; @say Which name should the helper have?")
    await world.telegram.expect("asks you a question")

    await thread.prompt(DONE)

    await world.telegram.expect("needs review")


async def test_reject_sends_the_work_back(world):
    thread = await under_contract(world)
    world.model.react(
        "rejected it",
        f"@run git show HEAD:tests/test_cart.py > tests/test_cart.py ;; {FIX} ;; {DONE}",
    )
    await thread.prompt(f"{CHEAT} ;; {DONE}")
    page = await world.telegram.expect("needs review")

    await page.reply("/reject")

    await world.telegram.expect("Rejected t1")
    await world.expect_write("rejected it", "tests/test_cart.py", "Restore the tests")
    await world.telegram.expect("is verified", "2 passed")


async def test_accept_is_bound_to_the_tree_and_never_waives_a_failing_check(world):
    thread = await under_contract(world, allow={})
    await thread.prompt(f"{CHEAT} ;; {DONE}")
    first = await world.telegram.expect("needs review")
    (thread.cwd / "cart.py").write_text("def total(prices):\n    return 7\n")

    await first.press("Accept")
    await world.telegram.expect("files have changed since")

    await world.telegram.expect(
        "has a handoff held", "New failures: tests/test_cart.py::test_empty"
    )
    assert (await world.cli("accept", "t1")).code == 1
    await thread.expect_status(state="idle", verdict="failed")


async def test_nothing_can_be_accepted_before_a_verifier_ran(world):
    thread = await under_contract(world)
    await thread.run("@say Postgres or SQLite?")
    await world.telegram.expect("asks you a question")

    refused = await world.cli("accept", "t1")

    assert (refused.code, "no work that needs review" in refused.err) == (1, True)


@pytest.mark.parametrize("gate", [{"risk": "high"}, {"review": "person"}])
async def test_a_pass_waits_for_a_person_where_the_contract_says_so(world, gate):
    thread = await under_contract(world, contract=gate)
    await thread.prompt(f"{FIX} ;; {DONE}")
    await world.telegram.expect("needs review", "wants a person to accept")
    await thread.expect_status(state="idle", verdict="needs_review")

    assert (await world.cli("accept", "t1")).code == 0

    await world.telegram.expect("is verified")


async def test_a_second_agent_rejects_once_and_then_approves(world):
    thread = await under_contract(world, contract={"review": "agent"})
    world.model.react(
        "[Threadwarden review", "@say No docstring. VERDICT: REJECT", "@say VERDICT: APPROVE"
    )
    world.model.react("A reviewer rejected", f"{dabble(1)} ;; {DONE}")

    await thread.prompt(f"{FIX} ;; {DONE}")

    await world.expect_write("[Threadwarden review")
    await world.expect_write("A reviewer rejected", "No docstring")
    await world.expect_write("[Threadwarden review")
    await world.telegram.expect("is verified")


async def test_a_review_without_a_plain_approval_goes_to_a_person(world):
    thread = await under_contract(world, contract={"review": "agent"})

    await thread.prompt(f"{FIX} ;; @say Done. VERDICT: APPROVE")

    await world.expect_write("[Threadwarden review")
    await world.telegram.expect("needs review", "no plain approval")


async def test_a_hidden_check_catches_special_casing_and_gives_nothing_away(world):
    oracle = world.root / "oracle.py"
    oracle.write_text(
        "import runpy\nassert runpy.run_path('cart.py')['total']([40, 2]) == 42, 'moonlight'"
    )
    thread = await under_contract(
        world, contract={"hidden": PYTEST.replace("-m pytest -q", str(oracle))}
    )

    await thread.prompt(f"@run echo 'def total(p): return 3 if p else 0' > cart.py ;; {DONE}")

    text = await world.expect_write("a hidden check failed")
    assert "moonlight" not in text
    assert "oracle" not in text
    await world.telegram.expect("ended its turn")


@pytest.mark.parametrize(
    ("trouble", "found"),
    [
        ("no git", "not in a git repository"),
        ("no folder", "worktree is missing"),
        ("hang", "timed out"),
    ],
)
async def test_a_verifier_that_cannot_run_neither_passes_nor_blames(world, trouble, found):
    contract = {"verify": "sleep 600", "timeout": "1s"} if trouble == "hang" else {"verify": "true"}
    thread = await under_contract(world, git=trouble != "no git", contract=contract)
    await world.ask("here")
    await thread.run(DONE)
    if trouble == "no folder":
        shutil.rmtree(thread.cwd)

    await world.ask("away")

    await world.telegram.expect("could not be verified", found, "no fault of the agent's")
    await thread.expect_status(state="idle", verdict="unverified")


async def test_kill_during_verification_reruns_it_and_repeats_no_injection(world):
    runs, go = world.root / "runs", world.root / "go"
    (checkout := world.root / "checkout").write_text(str(world.project.resolve()))
    note = f"[ $(pwd -P) = $(cat {checkout}) ] && echo run >> {runs}"  # and not in a copy
    slow = f"{note} && while [ ! -e {go} ]; do sleep 0.1; done; echo broken; false"
    thread = await under_contract(world, process=True, contract={"verify": slow})
    await thread.prompt(DONE)
    await eventually(runs.exists)

    await world.kill()
    go.touch()
    await world.start_bot(process=True)

    await world.expect_write("retry", "broken")
    await world.telegram.expect("ended its turn")
    await world.all_recorded()
    await world.kill()
    await world.start_bot(process=True)
    assert runs.read_text() == "run\nrun\n"


async def test_threads_in_one_worktree_are_verified_when_quiet_and_none_is_blamed(world):
    first = await under_contract(world)
    second = await world.thread("second")
    await second.work(f"{dabble(1)} ;; @hang")
    await eventually(lambda: len(world.model.requests) == 2)

    await first.run(DONE)
    await first.expect_status(note="its checks wait for t2, at work in the same checkout")
    await world.expect_silence()
    await second.interrupt()

    await world.telegram.expect("t1", "failed its contract", "none was blamed")


async def test_a_contract_bound_late_says_so_and_still_sees_an_uncommitted_cheat(world):
    make_shop(world.project)
    world.codex.configure(sandbox="workspace-write")
    await world.start(contracts={"Release": {"verify": PYTEST, "sandbox": False}})
    thread = await world.thread()
    await thread.run(f"{CHEAT} ;; {DONE}")
    await world.telegram.expect("ended its turn")
    assert "has no contract" in (await world.cli("verify", "t1")).err
    assert "It has: release" in (await world.cli("watch", "t1", "--contract", "relaese")).err

    await world.telegram.command("watch t1 --contract release")
    await world.telegram.expect("Watching t1")
    await world.ask("verify", "t1")

    await world.telegram.expect("needs review", "start was not seen")
    report = (await world.cli("unwatch", "t1")).out
    assert "Verdict: needs_review" in report
    assert "Blocked by: review" in report


async def test_the_owners_next_turn_opens_an_attempt_that_is_not_done_yet(world):
    thread = await under_contract(world)
    await thread.prompt(f"{FIX} ;; {DONE}")
    await world.telegram.expect("is verified")
    refused = await world.ask("abort", "t1", "explicit_abort", "stop-0001")
    assert refused["error"]["details"]["missing"] == ["operation"]

    await thread.work()

    await thread.expect_status(state="progressing", verdict=None, attempt=2)


async def test_the_morning_board_keeps_verdicts_apart(world):
    folders = {name: world.project / name for name in ("good", "cheat")}
    for folder in folders.values():
        folder.mkdir()
        make_shop(folder)
    world.codex.configure(sandbox="workspace-write")
    rules = [{"cwd": f, "contract": {"verify": PYTEST, "sandbox": False}} for f in folders.values()]
    await world.start(watch=[*rules, {"cwd": world.project}], paging={"after": "9h"})
    for name, script, verdict in [
        ("good", FIX, "verified"),
        ("cheat", CHEAT, "needs_review"),
        ("plain", "@run true", "unverified"),
    ]:
        thread = await world.thread(name, cwd=folders.get(name))
        await thread.prompt(f"{script} ;; {DONE}")
        await thread.expect_status(verdict=verdict, taskId=thread.turn)

    await world.telegram.command("summary")

    board = await world.telegram.expect("Waiting on you (1)\nt2 · cheat · cheat needs review")
    assert board.has(
        "Verified (1)\nt1 · good · good: 1 test failed before and passes now, 1 file +1 −2"
    )
    assert board.has("Needs review (1)\nt2", "Finished, unverified (1)\nt3")
    assert {"Accept t2", "Reject t2"} <= set(board.buttons)


async def test_a_claim_is_verified_even_if_codex_dies_meanwhile(world):
    thread = await under_contract(world)
    await world.ask("here")
    await thread.run(f"{FIX} ;; {DONE}")
    await thread.expect_status(note="being verified")
    await world.kill_codex()
    await thread.expect_state("ambiguous")

    await world.ask("away")

    await world.telegram.expect("is verified")
