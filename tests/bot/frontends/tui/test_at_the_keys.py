"""The TUI under Textual's pilot, against the real daemon."""

from threadwarden.supervisor.model.enums import Source
from threadwarden.supervisor.model.verbs import Verb

from harness.queue import Night
from harness.shop import DONE, FIX, under_contract
from harness.waiting import eventually


async def test_nobody_approves_by_accident(world, desk):
    await world.start()
    older, thread = await world.thread("older"), await world.thread("asks")
    long = "echo " + "x" * 2000 + " END"
    await thread.prompt(f"@escalate touch first ;; @escalate {long} ;; @hang")
    await world.telegram.expect("touch first")
    async with desk() as tui:
        await tui.shows("touch first")

        # Neither keys that were on their way, nor Enter alone, press a button.
        await tui.press("enter", "1", "enter", "escape")
        await tui.open("touch first")
        await tui.press("enter", "1")

        # The request is replaced under the open dialog, and under the cursor.
        await thread.answer_at_keyboard(decision="decline")
        await world.telegram.expect("needs your approval", "END")
        await tui.shows("The thread has moved on", "touch first")
        await tui.press("enter", "escape")
        await tui.shows("This is not the page that was here before")
        await tui.press("enter")
        assert tui.app.screen is tui.home

        # Another thread's page moves no cursor, and a secret in it leaves only Deny.
        await older.prompt("@escalate curl --token abcd1234efgh")
        await world.telegram.expect("t1", "needs your approval")
        await tui.shows("2 waiting on you")
        assert tui.selected == thread.handle
        await tui.command("answer t1 approve")
        await tui.shows("[redacted]", "1 [Deny]")
        assert "Approve" not in tui.screen()
        await tui.press("escape", "n")

        await tui.open("Read to the end to approve")
        await tui.press("1", "enter")
        assert "".join(line.plain for line in tui.app.screen.document.lines).count("x") >= 2000
        assert (await world.ask("log"))["entries"] == []
        await tui.press("end")
        await tui.shows("END")
        await eventually(lambda: "Read to the end" not in tui.screen())
        await tui.press("enter")
        await tui.shows("approve · answer t2")
    assert not (world.project / "first").exists()


async def test_commands_refusals_and_a_restart(world, desk):
    await world.start(allow={"steer": 1, "answer": 1}, rule={"steer_notes": True})
    thread = await world.thread()
    await thread.work("@hang")
    async with desk() as tui:
        await tui.shows("progressing")
        await tui.press(":")
        assert tui.app.screen.found == list(Verb)
        await tui.press("up")
        await tui.shows(f"> {list(Verb)[-1]}")
        await tui.press(*"abo", "enter", "1", "enter")
        await tui.shows("Refused: GATE_VIOLATION", "no grant allows abort")
        assert "Renew and send" not in tui.screen()

        # Too much text is neither cut nor sent, and it stays for shortening.
        await tui.press("escape", ":")
        await tui.paste("steer t1 user_request -- " + "x" * 501)
        await tui.press("enter")
        await tui.shows("501 characters, and the limit is 500", "Tab complete")
        await tui.press("escape", "s", "3", "tab")
        await tui.paste("x" * 501)
        await tui.press("enter")
        await tui.shows("501 characters, and the limit is 500", "xxx")
        await tui.press("ctrl+u", *"[b]lookk", "backspace", "enter")
        await world.expect_write("user_request", "[b]look")
        await world.telegram.expect("ended its turn")

        # A line is bound to the turn that was shown when the typing began.
        await tui.shows("ended its turn")
        await tui.press("s")
        await tui.shows("type a note")
        await tui.press("escape", "3")
        await tui.shows("“[b]look”")
        await tui.press("1")
        await tui.press(":", *"steer t1 stale_progress")
        await thread.work("@hang")
        await tui.press("enter")
        await tui.shows("Refused: WRONG_STATE", "has moved on")
        await tui.press("escape")

        await world.stop()
        await tui.shows("not running", "what it last saw", "fix-login")
        await tui.command("mute t1")
        await tui.shows("Nothing was sent")
        await tui.press("escape")
        await world.start_bot()
        await tui.shows("1 thread", "progressing")

        await tui.press("4")
        await tui.shows("Summary, ", "Running")


async def test_renew_and_send_a_typed_answer(world, desk):
    await world.start(allow={"answer": 1})
    thread = await world.thread()
    await thread.prompt("@escalate true ;; @say Which database should I use?")
    await world.telegram.expect("needs your approval")
    async with desk() as tui:
        await tui.shows("[Approve]")
        await tui.open()
        await tui.press("1", "enter")
        await world.telegram.expect("asks you a question")
        await tui.shows("┃ Which database")
        await tui.press("enter", "tab", *"Postgres,", "escape", "enter", "tab", *" quickly")
        await tui.shows("Enter send")
        await world.all_recorded()
        await world.stop()
        await tui.shows("out of reach")
        await tui.press("enter")
        await world.start_bot()
        await tui.shows("Enter send", "Postgres, quickly")
        await tui.press("enter")
        await tui.shows("the grant for answer is spent", "1 [Renew and send]", "Enter send")
        await tui.press("1", "enter")
        await world.expect_model_saw("Postgres, quickly")
        await world.telegram.expect("ended its turn")


async def test_a_diff_stays_text_and_has_the_verifiers_output(world, desk):
    thread = await under_contract(world, contract={"verify": ["grep -c sum cart.py"]})
    await thread.run(f"{FIX} ;; {DONE}")
    await world.telegram.expect("is verified")
    (thread.cwd / "a.txt").write_text("[red]later\x1b[2J\n")
    async with desk() as tui:
        await tui.shows("is verified", "d Diff")
        await tui.press("d")
        await tui.shows("changed since", "+def total(prices): return", "✓ grep -c sum")
        assert "later" not in tui.screen()
        await tui.press("escape")
        await tui.command("diff t1")
        await tui.shows(r"+[red]later\x1b[2J")


async def test_tasks_without_a_thread_are_listed_and_decided(world, desk):
    night = Night(world)
    await night.start(rule={"setup": "echo no luck; false"})
    await night.add("Export the orders")
    await night.add("Use the export", "--after", "q1")
    await world.telegram.expect("its setup failed")
    async with desk() as tui:
        await tui.shows("q1 · Export", "waits for q1", "[Try again]  [Drop]")
        await tui.press("j")
        await tui.shows("┃ Use the export")
        await tui.open("1 [Drop]")
        await tui.press("1", "enter")
        await tui.shows("q2 is dropped", "2 threads")

        await tui.press("k")
        await tui.shows("no luck")
        await tui.open("1 [Try again]")
        await tui.press("tab", *"as CSV", "tab", "1", "enter")
        await world.telegram.expect("its setup failed")
        await tui.shows("q1 is back in the queue")
    assert world.daemon.bot.engine.watches["t1"].task.note == "as CSV"


async def test_a_thousand_threads(world, desk):
    world.configure()
    await world.start_bot(attached=False)
    engine = world.daemon.bot.engine
    with engine.store.db.transaction():
        for number in range(1, 1001):
            watch = engine.create("box", Source.CODEX, str(number), str(world.project))
            watch.title = f"job {number}"
    async with desk() as tui:
        await tui.shows("1,000 threads", "job 1000")
        await tui.press("end")
        await tui.shows("row 1,000")
        await tui.press("/", *"job 77", "enter", "j")
        await tui.shows("19 of 1,000 threads")
        chosen = tui.selected
        with engine.step(engine.watches[chosen]) as step:
            step.watch.title = "renamed"
        await tui.shows("renamed")
        assert tui.selected == chosen
        await world.ask("unwatch", chosen)
        await tui.shows("no longer watched")
        assert tui.home.threads.selected["state"] == ""
