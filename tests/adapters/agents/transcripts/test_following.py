"""Threads that are known only from their files."""

import os
import time

from harness import transcripts as t
from harness.programs import ClaudePrint, ClaudeTui, CodexExec, ScriptedClaude
from harness.shop import make_shop
from harness.threads import Thread
from harness.waiting import eventually
from standins.messages_api import MessagesApi


async def start(world):
    """With no Codex daemon."""
    await world.start_bot(attached=False)
    await world.daemon.bot.links["gateway:local/transcript"].ready.wait()


async def threads(world):
    return {thread["threadId"]: thread for thread in (await world.ask("status"))["threads"]}


async def test_only_what_ends_after_the_first_look_pages_and_once_across_restarts(world):
    logs, chat, here = world.root / "logs", world.telegram, world.project
    history = [record for n in range(900) for record in t.codex_turn(f"old-{n}", "Old news.")]
    live = t.append(logs / "live.jsonl", t.meta("live", here), *history)
    dormant = t.append(logs / "dormant.jsonl", t.meta("dormant", here), *history, at=t.LONG_AGO)
    os.utime(dormant, (0, 0))
    world.configure(transcripts={"paths": [logs]})
    await start(world)
    await Thread(world, "live", here).expect_status(state="idle", taskId="old-899")
    assert list(await threads(world)) == ["live"]

    t.append(live, *t.codex_turn("a", "Overtaken."), *t.codex_turn("b", "The first answer."))
    t.append(dormant, *t.started("a"))
    helper = t.meta("reviewer", here, source={"subagent": "review"})
    t.append(logs / "helper.jsonl", helper, *t.codex_turn("a", "Allowed."))
    t.append(logs / "other.jsonl", t.meta("other", "/elsewhere"), *t.codex_turn("a", "Not ours."))
    t.append(logs / "copied.jsonl", t.meta("copied", here), *history[:5], at=t.LONG_AGO)
    page = await chat.expect("ended its turn", "The first answer.")
    assert page.buttons == ["Dismiss"]
    await Thread(world, "dormant", here).expect_state("progressing")
    refusal = await world.ask("steer", "dormant", "user_request", "steer-0001")
    assert "capability" in str(refusal)

    await world.stop()
    error = {"message": "Out of credit.", "codex_error_info": "usage_limit_exceeded"}
    t.append(dormant, t.event("task_complete", turn_id="a", error=error))
    await start(world)
    await chat.expect("Out of credit.")
    await world.stop()
    t.append(logs / "day" / "new.jsonl", t.meta("new", here), *t.codex_turn("a", "While away."))
    await start(world)
    await chat.expect("While away.")

    live.write_text(t.lines(t.codex_turn("c", "After the truncation.")))
    await chat.expect("t1 ·", "After the truncation.")
    assert sorted(await threads(world)) == ["copied", "dormant", "live", "new"]


async def test_what_ended_in_a_long_absence_pages_and_a_missing_folder_is_counted(world):
    logs, days_ago = world.root / "logs", time.time() - 2 * 86400
    world.configure(transcripts={"paths": [logs]})
    await start(world)
    host = world.daemon.bot.links["gateway:local/transcript"]
    await eventually(lambda: host.recall("looked_at"))
    assert (await world.ask("status"))["skipped"]["folders"] == 1
    host.remember("looked_at", days_ago - 60)
    await world.stop()
    file = t.append(logs / "a.jsonl", t.meta("a", world.project), *t.codex_turn("a", "Days ago."))
    os.utime(file, (days_ago, days_ago))

    await start(world)

    await world.telegram.expect("Days ago.")


async def test_codexs_question_and_plan_page_and_its_goals_turns_do_not(world):
    file, chat = world.root / "rollout.jsonl", world.telegram
    world.configure(transcripts={"paths": [file]})
    await start(world)
    t.append(file, t.meta("a", world.project), *t.started("a"), t.asked("Red?"))
    page = await chat.expect("needs your input", "Red?")

    plan = t.event("item_completed", item={"type": "Plan", "text": "All tests pass."})
    t.append(file, *t.started("b"), plan, t.event("task_complete", turn_id="b"))
    await chat.expect("plan", "All tests pass.")
    await page.expect_closed()

    chained = t.event("task_started", turn_id="c", turn_attribution={"turn_trigger": "goal"})
    t.append(file, chained, *t.completed("c", "Still waiting."))
    await Thread(world, "a", world.project).expect_status(taskId="c", goalActive=True)


async def test_an_approval_in_claudes_tui_is_no_stall(world, tmux):
    home = world.root / "claude"
    world.configure(transcripts={"paths": [home / "projects"]})
    await start(world)
    with MessagesApi() as model:
        async with ClaudeTui(ScriptedClaude(home, model), world.project) as tui:
            await tui.start("@escalate touch yes ;; @hang")
            page = await world.telegram.expect("waits for you at the keyboard", "touch yes")
            await tui.choose("Enter", "Do you want to proceed")
            await page.expect_closed("Answered at the keyboard")


async def test_a_claim_is_verified_with_nothing_sent_unless_a_message_is_queued(world):
    make_shop(world.project)
    path, thread = world.root / "session.jsonl", Thread(world, "session-1", world.project)
    contract = {"verify": ["grep -q sum cart.py"], "sandbox": False}
    world.configure(rule={"contract": contract}, transcripts={"paths": path})
    await start(world)
    done, ended = t.assistant("Done. All tests pass."), t.system("turn_duration")

    t.append(path, t.user("Fix it", cwd=str(world.project)), t.queue("enqueue", "Go"), done, ended)
    await thread.expect_status(state="progressing", taskId="p1", verdict=None)
    t.append(path, t.queue("dequeue"), t.user("Go", "p2"), done, ended)
    await thread.expect_status(taskId="p2", verdict="failed")
    await world.telegram.expect("grep -q sum")

    (world.project / "cart.py").write_text("def total(prices):\n    return sum(prices)\n")
    t.append(path, t.user("Again", "p3"), *t.used("make", "p3"), done)  # no record marks this end
    await world.telegram.expect("is verified")
    assert world.daemon.bot.engine.watches["t1"].writes == []


async def run(program, prompt):
    async with program:
        await program.start(prompt)
        await program.wait()


async def test_real_claude_code_is_paged_when_it_ends_and_when_it_fails(world):
    with MessagesApi() as model:
        claude = ScriptedClaude(world.root / "claude", model)
        world.configure(transcripts={"paths": claude.home / "projects"})
        await start(world)
        await run(ClaudePrint(claude, world.project), "@run touch a ;; @say The file is there.")
        await world.telegram.expect("t1 ·", "ended its turn", "The file is there.")
        await run(ClaudePrint(claude, world.project, flags=["--continue"]), "@fail 500")
        await world.telegram.expect("t1 ·", "failed", "API Error: 500")


async def test_real_codex_pages_once_whether_or_not_the_daemon_has_the_thread(world):
    chat = world.telegram
    await world.start(transcripts={"paths": world.codex.home / "sessions"})
    thread = await world.thread()
    await thread.run("@say On the daemon.")
    await chat.expect("On the daemon.")
    await run(CodexExec(world.codex, world.project), "@say In private.")
    await chat.expect("t2 ·", "In private.")

    await world.stop()
    await thread.run("@say While away.")
    [private] = (await threads(world)).keys() - {thread.id}
    await run(CodexExec(world.codex, world.project, flags=["resume", private]), "@http 401")
    await start(world)
    await chat.expect("t1 ·", "While away.")
    await chat.expect("t2 ·", "failed")
    watches = world.daemon.bot.engine.watches
    assert [watch.source for watch in watches.values()] == ["codex", "transcript"]
    assert watches["t2"].turn.failure == "login"


async def test_the_owners_own_command_and_a_review_read_as_on_the_daemon(world):
    await world.start_codex()
    thread = await world.thread()
    await thread.run("@say Hello.")

    async def turn(method, **params):
        since = len(world.owner.events)
        await thread.call(method, **params)
        ended = world.owner.wait_for(lambda event: event["method"] == "turn/completed", since)
        turn_id = (await ended)["params"]["turn"]["id"]
        [path] = world.codex.home.rglob(f"rollout-*{thread.id}.jsonl")
        await eventually(lambda: "task_complete" in path.read_text().splitlines()[-1])
        facts = (await world.cli("inspect", path, "--json")).json
        return turn_id, (facts["turns"], facts["turnId"], facts["lastTurn"])

    assert (await turn("thread/shellCommand", command="true"))[1] == (1, thread.turn, "completed")
    assert (await turn("thread/compact/start"))[1] == (1, thread.turn, "completed")
    review, facts = await turn("review/start", target={"type": "custom", "instructions": "Look"})
    assert facts == (2, review, "completed")
