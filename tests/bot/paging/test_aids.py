"""What helps a person through a night: names, More, Snooze, the pinned message and the summary."""

from threadwarden.bot.paging import overview

from harness.chats import only_on
from harness.shop import git, make_shop
from harness.threads import Thread
from harness.waiting import eventually

SECRET = "ghp_" + "a1" * 18
PLAN = '[{"step": "Read", "status": "completed"}, {"step": "Ship", "status": "in_progress"}]'


async def unnamed(world, script):
    started = await world.owner.rpc.call("thread/start", cwd=str(world.project))
    await (thread := Thread(world, started["thread"]["id"], world.project)).prompt(script)
    return thread


async def test_a_thread_goes_by_its_branch_and_task_and_more_tells_where_it_stands(world):
    make_shop(world.project)
    git(world.project, "checkout", "-qb", "fix/cart")
    world.codex.configure(sandbox="workspace-write")
    with (world.codex.home / "config.toml").open("a") as config:
        config.write("[tools.update_plan]\nenabled = true\n")
    await world.start(world.telegram, world.slack, slack=world.slack.config(excerpts=False))
    steps = f'@run sleep 0.5 ;; @tool update_plan {{"plan": {PLAN}}} ;; @run false {SECRET}'
    await unnamed(world, f"Mend <b>the</b> cart. ;; {steps} ;; @escalate make ship")
    page = await world.telegram.expect("t1 · shop · fix/cart · Mend <b>the</b> cart.")
    private = await world.slack.expect("t1 · shop · fix/cart needs your approval")
    assert page.all_buttons == ["Approve", "Deny", "Deny and say why", "Abort", "More", "Snooze 1h"]
    assert "More" not in private.all_buttons and "may run outside the sandbox" in page.text

    await page.press("More")
    more = await world.telegram.expect("Task:\nMend", "1 of 2 done:\n✓ Read\n▸ Ship", "✗ false")
    assert SECRET not in more.text and "▸ make ship" in more.text
    await world.telegram.command("status t1")
    await world.telegram.expect("Task: Mend", "Running for", "last active")
    for line in ("tail t1", "status", "status t1", "summary"):
        await world.slack.command(line)
        assert "Mend" not in (await world.slack.expect()).text
    assert "Mend" not in str(await world.ask("status"))
    await world.telegram.command("help")
    assert (await world.telegram.expect("/tail t7", "/help all")).text.count("\n") < 15
    await world.telegram.command("help all")
    await world.telegram.expect("/unwatch THREAD")


async def test_a_stall_names_the_command_that_it_is_stuck_on(world):
    world.codex.configure(sandbox="workspace-write")
    await world.start(watchdog={"steer": False})
    thread = await world.thread()
    await thread.work("@run sleep 0.5 ;; @run sleep 900")

    async def started():
        return "900" in (await world.ask("tail", "t1"))["command"]

    await eventually(started)
    await world.advance(minutes=11)

    await world.telegram.expect("stalled", "Running: sleep 900")


async def test_deny_and_say_why_makes_the_next_reply_the_reason(world):
    await world.start()
    await (await world.thread()).prompt("@escalate touch x ;; @hang")
    page = await world.telegram.expect("needs your approval")

    await page.press("Deny and say why")
    await page.expect_edit("Nothing is sent yet. Reply with your reason")
    await page.reply("continue on the other branch")

    await page.expect_closed("Denied")
    await world.expect_write("continue on the other branch")
    await world.telegram.expect("answer t1")
    await world.telegram.expect("ended its turn")
    assert not (world.project / "x").exists()


async def test_a_reason_needs_no_reply_and_yes_is_no_approval_then(world):
    await world.start()
    await (await world.thread()).prompt("@escalate touch x ;; @hang")
    page = await world.telegram.expect("needs your approval")
    await page.press("Deny and say why")
    await page.expect_edit("Reply with your reason")

    await world.telegram.fake.say("yes", chat=world.telegram.chat_id)

    await page.expect_closed("Denied")
    await world.expect_write("yes")
    await world.telegram.expect("answer t1")
    await world.telegram.expect("ended its turn")


async def test_a_risky_question_warns_on_its_page_and_in_the_summary(world):
    await world.start()
    await (await world.thread()).run("@say I can drop the production users table. Go ahead?")

    page = await world.telegram.expect("asks you a question", "looks risky")
    await world.telegram.command("summary")

    await world.telegram.expect("Summary", "looks risky")
    assert "Continue" not in page.buttons


async def test_a_snoozed_page_is_quiet_and_then_comes_back_once(world):
    await world.start()
    await (await world.thread()).prompt("@escalate true ;; @hang")
    page = await world.telegram.expect("needs your approval")

    await page.press("Snooze 1h")
    await page.expect_edit("Snoozed until")
    await world.stop()
    await world.start_bot()
    await world.advance(minutes=59)
    await world.expect_silence()
    await world.advance(minutes=2)

    again = await world.telegram.expect("needs your approval")
    assert not again.record["silent"] and again.has("back from a snooze")
    await again.reply("snooze 2h")
    await world.telegram.expect("comes back in 2h")
    await again.press("Approve")
    await page.expect_closed("Approved")
    await world.telegram.command("snooze t1")
    await world.telegram.expect("no page that waits")


async def test_one_pinned_message_follows_the_threads_and_tells_of_a_stop(world, chat, monkeypatch):
    monkeypatch.setattr(overview, "EVERY", 0.1)
    monkeypatch.setattr(overview, "SETTLE", 0.1)
    chat.pin = True
    await world.start(chat)
    thread = await world.thread()
    pinned = await chat.expect("0 waiting")
    await thread.prompt("@escalate true ;; @say Shipped.")
    page = await chat.expect("needs your approval")
    await pinned.expect_edit("1 waiting", "fix-login needs your", buttons=["Show", "Summary"])

    await world.stop()
    assert pinned.has("Threadwarden stopped", "1 waiting") and pinned.buttons == []
    await world.start_bot()
    await pinned.expect_edit(buttons=["Show", "Summary"])
    assert pinned.record["pins"] == 1 and not pinned.record.get("pings")
    await pinned.delete()
    await page.press("Approve")

    await chat.expect("ended its turn")
    again = await chat.expect(" running · ")
    await again.expect_edit("0 waiting · 0 running · 1 done", "finished, unverified")
    await eventually(lambda: again.record.get("pins"))


@only_on("telegram", "slack")
async def test_each_line_of_the_summary_is_decided_there_and_changes_in_place(world, chat):
    await world.start(chat)
    for script, page in (
        ("@escalate git push origin main ;; @hang", "risky"),
        ("@say I bumped the dependencies.", "ended its turn"),
        ("@fail context_length_exceeded", "failed"),
    ):
        await (await world.thread(page.split()[0])).prompt(script)
        await chat.expect(page)
    await world.ask("summary", "--send")
    summary = await chat.expect("Summary", "Risky: it publishes", "I bumped the dependencies.")

    await summary.press("Approve t1")
    await summary.expect_edit("Do you really want it to run?")
    await summary.press("Deny t1")
    await summary.press("Dismiss t2")
    await summary.expect_edit("✓ Denied by", "✓ Dismissed", buttons=["Continue t3", "Dismiss t3"])
    world.model.react("[Threadwarden continue", "@hang")
    await summary.press("Continue t3")

    await summary.expect_closed("context window full\n✓ Continued by")
    await world.expect_write("continue")
