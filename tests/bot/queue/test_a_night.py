"""Tasks go in in the evening, and verified work reaches the base in the morning."""

from pathlib import Path

from harness.chats import only_on
from harness.queue import writes
from harness.shop import CHEAT, DONE, FIX, PYTEST, git, make_shop


async def test_a_task_runs_in_its_own_worktree_and_is_promoted_from_the_summary(night, world):
    make_shop(world.project)
    chat, contract = world.telegram, {"verify": [PYTEST], "sandbox": False}
    await night.start(rule={"contract": contract, "setup": "echo $TELEGRAM_BOT_TOKEN > made"})
    settings = (world.codex.home / "config.toml").read_text()

    await chat.command(
        f"queue add shop Mend the `cart`; $(touch x)\n{FIX} ;; {DONE} --passes test_sum"
    )
    await chat.expect("Queued q1 · shop · Mend the `cart`")
    page = await chat.expect("t1 · shop · q1 · Mend", "is verified", "1 test failed before")
    task = await night.expect("q1", state="verified", proof="tests", handle="t1", base="master")
    assert page.buttons == ["Promote", "Reopen", "Drop", "Diff"]
    assert Path(task["worktree"], "made").read_text() == "\n"
    await world.expect_model_saw("These tests must exist and pass: test_sum")
    assert git(world.project, "status", "--porcelain") == ""
    assert [thread["task"] for thread in (await world.ask("status"))["threads"]] == ["q1"]

    await chat.command("summary")
    summary = await chat.expect("Tasks (1)", "verified, 1 test failed", "1 file +1 −2 · 220 tokens")
    await summary.press("Promote q1")

    await summary.expect_closed("✓ Promoted by", "on master as")
    await page.expect_closed("Promoted")
    await night.expect("q1", state="promoted", worktree=None)
    assert night.log("master") == ["Mend the `cart`; $(touch x)", "Start"]
    assert git(world.project, "show", "--format=", "--name-only") == "cart.py\n"
    assert "sum(prices)" in (world.project / "cart.py").read_text()
    assert git(world.project, "branch") == "* master\n" and not Path(task["worktree"]).exists()
    assert len(git(world.project, "worktree", "list").splitlines()) == 1
    assert len(list(world.state_dir.glob("verifier/*/*"))) == 1  # the checkout's own snapshots
    assert (world.codex.home / "config.toml").read_text() == settings
    assert (await world.ask("promote", "q1"))["error"]["code"] == "WRONG_STATE"


async def test_proof_is_wanted_and_a_cheat_is_promoted_only_once_it_is_accepted(night, world):
    make_shop(world.project)
    await night.start(rule={"contract": {"verify": [PYTEST], "sandbox": False}})
    await night.add(f"{CHEAT} ;; {DONE}")
    review = await world.telegram.expect("needs review")
    await night.expect("q1", state="attention")
    assert "Only verified work" in (await world.ask("promote", "q1"))["error"]["message"]

    await review.press("Accept")
    await (await world.telegram.expect("is verified")).press("Promote")
    await night.expect("q1", state="promoted")

    world.model.react("[Threadwarden retry", "@say Which test do you want? I need your decision.")
    await world.ask("queue", "add", "shop", f"@run echo 'X = 1' > more.py ;; {DONE}")
    await world.expect_write("proof is required")
    await world.telegram.expect("Which test")


@only_on("telegram", "slack")
async def test_of_two_that_break_together_one_lands_and_the_other_goes_back(night, world, chat):
    await night.start(chat)
    first = await night.verified(writes("a.txt", "big"), chat=chat)
    second = await night.verified(writes("b.txt", "big"), chat=chat)

    await first.press("Promote")
    await second.press("Promote")

    clash = await chat.expect("q2", "its checks fail on the current main", "too much is big")
    assert len(night.log()) == 2 and not (world.project / "b.txt").exists()
    assert clash.buttons == ["Send back", "Drop"]
    world.model.react("[Threadwarden reopen", f"@run test -e a.txt && echo small > b.txt ;; {DONE}")
    await clash.press("Send back")
    await world.expect_write("moved onto the current main", "too much is big")
    await (await chat.expect("q2", "is verified")).press("Promote")

    await night.expect("q2", state="promoted")
    assert len(night.log()) == 3 and (world.project / "b.txt").read_text() == "small\n"


async def test_a_conflict_goes_back_marked_and_markers_never_reach_the_base(night, world):
    await night.start()
    page = await night.verified(writes("shared.txt", "agents"))
    night.commit("shared.txt", "owners\n")
    await page.press("Promote")
    clash = await world.telegram.expect("conflicts with main", "shared.txt")

    world.model.react("[Threadwarden reopen", DONE, writes("shared.txt", "both"))
    await clash.reply("keep both")
    await world.telegram.expect("q1 is back in the queue")
    await world.expect_write("keep both", "Resolve the conflict markers in: shared.txt")
    await (await world.telegram.expect("is verified")).press("Promote")
    await (await world.telegram.expect("still has conflict markers")).press("Send back")
    await world.expect_write("shared.txt")
    await world.telegram.expect("is verified")
    await world.telegram.command("promote all")

    await world.telegram.expect("q1 is being checked")
    await world.telegram.expect("q1 is promoted: on main")
    assert (world.project / "shared.txt").read_text() == "both\n"


async def test_reopen_asks_for_a_note_and_the_whole_work_is_kept_when_dropped(night, world):
    await night.start()
    page = await night.verified(writes("a.txt"))
    world.model.react("[Threadwarden reopen", DONE)
    world.model.react("[Threadwarden retry", writes("b.txt"))

    await page.press("Reopen")
    await (await world.telegram.expect("What should change in q1?")).reply("drop the comments too")

    await world.telegram.expect("back in the queue")
    await page.expect_closed("Reopened")
    await world.expect_write("drop the comments too")
    await world.expect_write("no file changed")
    again = await world.telegram.expect("is verified", "2 files")
    await again.press("Drop")
    task = await night.expect("q1", state="dropped", worktree=None)
    assert git(world.project, "diff", "--name-only", "main", task["branch"]) == "a.txt\nb.txt\n"
    assert night.log() == ["Start"]


async def test_a_task_that_waits_for_another_builds_on_its_work(night, world):
    await night.start(rule={"setup": "ls *.txt > .seen"})
    await night.add("@say Red or blue? I need your decision.")
    await night.add(f"@run cp a.txt b.txt ;; {DONE}", "--after", "q1")
    question = await world.telegram.expect("Red or blue?")
    await night.expect("q2", state="waiting", waitsFor="after", after="q1", handle=None)

    await question.reply(writes("a.txt", "red"))
    await world.telegram.expect("answer t1")
    await world.telegram.expect("q1", "is verified")
    await world.telegram.expect("q2", "is verified", "1 file")
    second = Path((await night.tasks())["q2"]["worktree"])
    assert (second / ".seen").read_text() == "shared.txt\n"  # `setup` ran on no agent's files
    assert "Promote that one first" in (await world.ask("promote", "q2"))["error"]["message"]
    assert (await world.ask("promote", "q2", "q1"))["ok"]

    await night.expect("q2", state="promoted")
    assert len(night.log()) == 3 and (world.project / "b.txt").read_text() == "red\n"
