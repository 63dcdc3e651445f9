"""Commands as people type them."""


async def test_approve_and_deny_take_a_projects_name_if_only_one_thread_waits(world):
    await world.start(chat := world.telegram)
    first, second = await world.thread("first"), await world.thread("second")
    await first.prompt("@escalate touch one ;; @hang")
    one = await chat.expect("t1", "needs your approval")
    await second.prompt("@escalate touch two ;; @hang")
    two = await chat.expect("t2", "needs your approval")

    await chat.command("approve shop")
    await chat.expect("several threads", "t1, t2")
    await chat.command("approve all")
    await chat.expect('No watched thread is called "all"')
    await chat.command("deny Second")
    await two.expect_closed("Denied")
    await chat.command("approve shop")
    await one.expect_closed("Approved")

    await chat.expect("answer t1"), await chat.expect("answer t2")


async def test_stop_all_stops_what_runs_and_several_threads_each_get_a_result(world):
    await world.start(chat := world.telegram)
    threads = [await world.thread(name) for name in ("a", "b", "idle")]
    for thread in threads[:2]:
        await thread.work()

    await chat.command("stop all")

    assert [(await thread.ended())["status"] for thread in threads[:2]] == ["interrupted"] * 2
    await chat.expect("abort t1 (explicit_abort)"), await chat.expect("abort t2")
    assert "no thread to abort" in (await world.ask("stop", "all"))["error"]["message"]
    await chat.command("dismiss t1, t9 t2")
    await chat.expect("t1: dismissed", 't9: No watched thread is called "t9"', "t2: dismissed")
    assert len((await world.ask("status", "shop"))["results"]) == 3


async def test_stop_in_reply_to_a_question_is_its_answer(world):
    await world.start(chat := world.telegram)
    thread = await world.thread()
    await thread.run("@say Should the server restart, or stop? I need your decision.")
    page = await chat.expect("asks you a question")
    world.model.react("stop", "@hang")

    await page.reply("stop")

    await page.expect_closed("Answered")
    await chat.expect("answer t1")
    assert (await thread.status())["state"] == "progressing"


async def test_the_command_line_makes_its_own_key(world):
    await world.start()
    await (await world.thread()).work()

    result = await world.ask("abort", "shop", "user_request")

    assert (result["ok"], result["handle"], len(result["idempotencyKey"])) == (True, "t1", 16)
