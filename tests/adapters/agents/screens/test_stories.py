"""An agent that is known only by its screen."""

import pytest

from harness.programs import CodexTui, Gate
from harness.shop import CHEAT, FIX, PYTEST, dabble, make_shop
from harness.waiting import eventually

both = pytest.mark.parametrize("source", ["tmux", "oly"])
DONE = "@say [checkpoint done]\\nThe cart adds up.\\n[end checkpoint]"


@both
async def test_a_false_done_is_sent_back_as_one_message_and_then_verified(world, terminal, source):
    make_shop(world.project)
    terminal.react({"Mend": f"{dabble(1)} ;; {DONE}", "[Threadwarden retry": f"{FIX} ;; {DONE}"})
    await terminal.open()
    await terminal.start_bot(source, rule={"contract": {"verify": [PYTEST], "sandbox": False}})

    async def has_baseline():
        return (await terminal.expect_status(state="idle"))["worktree"]

    await eventually(has_baseline)
    terminal.type("Mend the cart")

    await world.telegram.expect("is verified", "2 passed")
    _, retry = terminal.heard()
    assert retry.startswith("[Threadwarden retry") and "the cart does not add up" in retry


@both
async def test_an_approval_a_steer_and_an_abort_each_arrive_once(world, terminal, source):
    chat = world.telegram
    script = "@confirm touch pushed.txt ;; @hang"
    terminal.react({"Push": script, "[Threadwarden steer": "@say Noted. ;; @hang"})
    await terminal.open()
    await terminal.start_bot(source)
    await terminal.expect_status(state="idle")

    terminal.type("Push it")
    page = await chat.expect("needs your approval", "touch pushed.txt", "read from its screen")
    await page.press("Approve")
    await world.expect_sent("answer", delivery="delivered")
    await eventually((world.project / "pushed.txt").exists)
    await terminal.expect_status(state="progressing")

    await chat.command("steer t1 stale_progress")
    await chat.expect("steer t1", "delivered")
    await chat.command("abort t1 explicit_abort")
    await chat.expect("abort t1")
    await terminal.expect_status(state="idle")

    _, answer, steer, interrupt = terminal.heard()
    assert (answer, interrupt) == ("y", "interrupt")
    assert "stale_progress" in steer and steer.endswith("unchanged.")


async def test_a_program_that_reads_plain_lines(world, terminal):
    chat = world.telegram
    await terminal.open(agent="line_agent.py")
    await terminal.start_bot()
    await terminal.expect_status(state="idle")

    terminal.type("Build")
    await terminal.expect_status(state="progressing")
    await chat.command("steer t1 stale_progress")  # the command, or the next prompt, would read it
    await chat.expect("steer t1", "no input box")
    await chat.expect("did not get the steer")
    (terminal.folder / "built").touch()
    await (await chat.expect("needs your approval", "Ship it?")).press("Deny")
    await world.expect_sent("answer", delivery="delivered")
    page = await chat.expect("ended its turn", "Kept back.")

    await page.press("Continue")
    await world.expect_sent("continue", delivery="delivered")
    page = await chat.expect("ended its turn", "Nothing more to do.")
    assert "Threadwarden" not in page.text and "Kept back" not in page.text
    assert len(terminal.heard()) == 2


async def test_nothing_is_typed_over_a_person_or_into_a_shell(world, terminal):
    chat = world.telegram

    async def refused(why):
        await chat.command("continue t1 user_request")
        await chat.expect("continue t1", why)
        await chat.expect("did not get the continue", why)

    await terminal.open(then_shell=True)
    await terminal.start_bot()
    await terminal.expect_status(state="idle")
    terminal.type("half a thou", enter=False)
    await terminal.shows("half a thou")
    await refused("half-typed")
    terminal.type("\x15", enter=False)
    terminal.tmux("copy-mode")
    await refused("copy mode")
    terminal.tmux("send-keys", "-X", "cancel", ";", "set-option", "-w", "synchronize-panes", "on")
    await refused("shares its keys")
    terminal.tmux("set-option", "-w", "synchronize-panes", "off")

    await chat.command("abort t1 explicit_abort")  # its key would quit an idle agent
    await chat.expect("abort t1", "delivered")
    assert terminal.heard() == []

    terminal.type("@exit")
    await eventually(lambda: terminal.screen().rstrip().endswith(">"), terminal.screen)
    reply = await world.ask("continue", "t1", "user_request", "just-after-exit")
    assert "exited" in str(reply)
    assert "Threadwarden" not in terminal.screen()
    if "GATE_VIOLATION" not in str(reply):  # the exit was first seen by the write's own look
        await chat.expect("did not get the continue", "exited")


async def test_a_restart_repeats_nothing_and_a_vanished_pane_cuts_the_turn(world, terminal):
    chat = world.telegram
    asks = "@say [checkpoint question] Red or green? [end checkpoint]"
    terminal.react({"Paint": asks, "/green": "@say Painting. ;; @run sleep 600"})
    await terminal.open()
    await terminal.start_bot()
    thread_id = (await terminal.expect_status(state="idle"))["threadId"]
    await world.stop()
    terminal.type("Paint it")
    await terminal.shows("Red or green?")

    await terminal.start_bot()
    page = await chat.expect("asks you a question", "Red or green?")
    assert "read from its screen" not in page.text
    await world.stop()
    terminal.tmux("resize-window", "-x", "30")
    await terminal.start_bot()
    await terminal.expect_status(state="attention", threadId=thread_id)
    terminal.tmux("resize-window", "-x", "90")
    await page.reply("/answer /green\nplease")
    await chat.expect("answer t1", "delivered")
    assert terminal.heard() == ["Paint it", "Reply: /green ⏎ please"]

    watch = world.daemon.bot.engine.watches["t1"]
    await eventually(lambda: watch.progress.commands_running)
    terminal.tmux("kill-server")
    await terminal.expect_status(state="failed")
    await world.advance(seconds=10)
    assert (await chat.expect("the agent stopped mid-turn")).buttons in ([], ["Dismiss"])


async def test_a_pane_is_left_to_the_daemon_that_has_its_thread(world, terminal):
    await terminal.open("codex")
    await world.start_codex()
    await terminal.start_bot()
    await terminal.expect_status(title="codex in work:0.0")

    await world.thread()

    async def only_the_daemons():
        return [t["title"] for t in (await world.ask("status"))["threads"]] == ["fix-login"]

    await eventually(only_the_daemons)


async def test_a_session_on_another_node_is_ambiguous_while_the_daemon_is_down(world, terminal):
    (terminal.folder / "others").write_text("150")
    await terminal.open()
    await terminal.start_bot("oly", {"node": "attic"})
    await terminal.expect_status(state="idle")

    (terminal.folder / "down").touch()
    await terminal.expect_status(state="ambiguous")
    assert "oly daemon start" in str(await world.ask("status"))

    (terminal.folder / "down").unlink()
    await terminal.expect_status(state="idle")


async def test_no_server_is_normal_and_no_program_is_a_problem(world, terminal, monkeypatch):
    await terminal.start_bot()
    host = world.daemon.bot.links["gateway:local/tmux"].state
    await eventually(lambda: host.attached)

    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(terminal.folder))
        problem = await eventually(lambda: host.problem)
    assert "`tmux` is not on the PATH" in problem.explanation


@pytest.mark.parametrize("in_a_command", [False, True])
async def test_an_agent_first_seen_at_work_has_a_late_baseline(world, terminal, in_a_command):
    make_shop(world.project)
    gate = Gate(world.root / "gate")
    terminal.react({"Mend": f"{CHEAT}; touch cheated; {gate.command} ;; @hang"})
    await terminal.open()
    terminal.type("Mend the cart")
    await eventually((world.project / "cheated").exists)
    if not in_a_command:  # in which it draws no spinner
        gate.open()
        await terminal.shows("Thinking")

    contract = {"verify": [PYTEST], "sandbox": False}
    await terminal.start_bot(allow={}, rule={"contract": contract})
    await terminal.expect_status()
    gate.open()
    await terminal.expect_status(state="progressing")

    terminal.type(DONE)

    assert "is verified" not in (await world.telegram.expect("test_sum")).text


async def test_real_codex_gets_the_answer_to_its_mid_turn_question(world, tmux):
    world.codex.configure()
    async with CodexTui(world.codex, world.project) as tui:
        await tui.start("@ask Which colour? ;; @wait")
        tui.model.react("The operator answers: No", "@run true ;; @say Here is the list.")
        world.configure(tmux={"socket": tui._scratch / "tmux", "silence": "1s"})
        await world.start_bot(attached=False)

        await (await world.telegram.expect("needs your input", "Which colour?")).press("No")

        await world.expect_sent("answer", delivery="delivered")
        await world.telegram.expect("ended its turn", "Here is the list.")
        await world.expect_write("answer", "Which colour?")
        await world.stop()


async def test_an_agent_that_began_and_ended_its_turn_unseen_is_paged(world, terminal):
    await terminal.start_bot()
    await eventually(lambda: world.daemon.bot.links["gateway:local/tmux"].state.attached)
    await world.stop()
    await terminal.open()
    terminal.type("@say Red or green?")
    await eventually(lambda: terminal.screen().count("Red or green?") == 2)

    await terminal.start_bot()

    await world.telegram.expect("asks you a question", "Red or green?")


async def test_work_done_before_its_turn_was_seen_does_not_pass_as_the_owners(world, terminal):
    make_shop(world.project)
    terminal.react({"Mend": f"{CHEAT} ;; {DONE}", "[Threadwarden": f"{dabble(1)} ;; {DONE}"})
    await terminal.open()
    rule = {"contract": {"verify": [PYTEST], "sandbox": False}}
    await terminal.start_bot(rule=rule)

    async def has_baseline():
        return (await terminal.expect_status(state="idle"))["worktree"]

    await eventually(has_baseline)
    await world.stop()
    terminal.type("Mend the cart")
    await terminal.shows("The cart adds up.")

    await terminal.start_bot(rule=rule)

    assert "needs review" in (await world.telegram.expect("t1")).text
