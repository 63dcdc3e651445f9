"""`demo`, on the real Codex binary."""

import os
import re
import signal

import pytest

from harness import ROOT
from harness.world import CODEX


@pytest.fixture
def scratch(world):
    folder = world.root / "scratch"
    folder.mkdir()
    return folder


def as_on_a_phone(text):
    """The lines, without the buttons' numbers and what differs between runs."""
    text = re.sub(r"\[\d+\] (.+?)(?:  |$)", r"[\1] ", text, flags=re.MULTILINE)
    return [re.sub(r"as [0-9a-f]{7}|[\d,]+ tokens", "", line).strip() for line in text.splitlines()]


async def test_with_no_terminal_the_night_plays_itself(world, piped, scratch):
    demo = await piped("demo", TMPDIR=str(scratch))

    assert await demo.ended() == 0
    for phrase in [
        *("Queued q3", "q1 · Add VAT to prices needs your approval", "Approved by"),
        *("VAT to prices is verified", "1 answer, 1 continue", "discount asks you a question"),
        *("discount is verified", "total.sh needs review", "Summary", "Tasks (3)"),
        *("q1 is promoted", "q2 is promoted", "q3 is dropped", "Now main holds"),
    ]:
        await demo.expect(phrase)
    log = re.findall(r"(?m)^# [0-9a-f]{7,} (.*)", demo.output)
    assert log == ["Add a 10% discount", "Add VAT to prices", "Start the shop"]
    assert demo.output.count("Summary,") == 1
    printed = as_on_a_phone(demo.output)
    example = (ROOT / "README.md").read_text().partition("```text\n")[2].partition("```")[0]
    assert example and [line for line in as_on_a_phone(example) if line not in printed] == []
    assert list(scratch.iterdir()) == []
    assert not (world.root / "xdg-state").exists()


async def test_at_a_terminal_the_person_types_presses_and_quits(screen):
    demo = screen("demo")

    await demo.answer("Press Enter to go on", "")
    await demo.expect("Enter does it for you")
    deny = re.search(r"\[(\d+)\] Deny", demo.output)[1]
    await demo.answer("", "frobnicate")
    await demo.answer("is not a command", deny)
    await demo.expect("Denied by")
    await demo.answer("Press Enter to go on", "")
    await demo.answer("type `answer q2 Down`", "answer q2 To the nearest cent")
    await demo.expect("discount is verified")
    await demo.answer("Press Enter to go on", "quit")

    await demo.expect("exit 0.")
    assert "> answer" not in demo.output


async def test_sigterm_leaves_no_process_or_file(world, piped, scratch):
    wrapper, pid_file = world.project / "codex", world.root / "pid"
    wrapper.write_text(f'#!/bin/sh\necho $$ > "{pid_file}"\nexec "{CODEX}" "$@"\n')
    wrapper.chmod(0o755)
    path = f"{world.project}{os.pathsep}{os.environ['PATH']}"
    demo = await piped("demo", TMPDIR=str(scratch), PATH=path)
    await demo.expect("needs your approval")

    demo.process.send_signal(signal.SIGTERM)

    assert await demo.ended() == 143
    assert list(scratch.iterdir()) == []
    with pytest.raises(ProcessLookupError):
        os.kill(int(pid_file.read_text()), 0)


async def test_in_the_own_chat_a_button_moves_the_night_on(world, screen):
    world.configure(world.telegram, excerpts=False)
    demo = screen("demo", "--chat")

    await world.telegram.expect("Queued q3")
    await demo.answer("Press Enter to go on", "")
    await demo.expect("in Telegram, send `/answer q1 approve`")
    page = await world.telegram.expect("needs your approval")
    await page.press("Approve")
    await page.expect_closed("Approved by User 1001")
    await demo.answer("Press Enter to go on", "")
    await demo.answer("`/answer q2 Down`", "")
    await world.telegram.expect("answer t2", "by the demo")
    demo.press("C-c")

    await demo.expect("exit 130.")
    assert not world.state_dir.exists()
    world.telegram.take_all()


async def test_the_own_chat_is_refused_while_the_daemon_runs(world):
    await world.start()

    demo, init = await world.cli("demo", "--chat"), await world.cli("init", stdin="y\ntelegram\n")

    assert (demo.code, init.code) == (1, 2)
    assert "Threadwarden is running" in demo.err
    assert "Threadwarden is running" in init.err


async def test_without_codex_the_install_command_is_named(world, piped):
    (world.project / "codex_cli_bin.py").write_text("raise ImportError")

    demo = await piped("demo", PATH=str(world.project), PYTHONPATH=str(world.project))

    assert await demo.ended() == 1
    assert "npm install -g @openai/codex" in demo.output
