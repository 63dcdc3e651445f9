"""Screens as text. `captured/` is from Claude Code 2.1.358, Codex 0.163.0 and 0.177.3, at 90x36."""

import re
import textwrap
from pathlib import Path

import pytest

from threadwarden.adapters.agents.screens import PROGRAMS, endings
from threadwarden.adapters.agents.screens.backend import Capture
from threadwarden.adapters.agents.screens.processes import Program, recognise
from threadwarden.adapters.agents.screens.screen import parse, same_tail
from threadwarden.adapters.agents.screens.writer import as_message
from threadwarden.bot.config.files import ConfigError
from threadwarden.bot.config.load import parse_config

TOY, CLAUDE = Program("toy"), Program("claude")
BOX = "\n──────\n> \n──────\n  12:01"
each_real = pytest.mark.parametrize("name", ["claude", "codex"])


def screen_of(text, program, **facts):
    return parse(Capture(text, **facts), program)


def captured(name, scene, styles=True):
    raw = (Path(__file__).with_name("captured") / f"{name}-{scene}.ansi").read_text()
    return screen_of(raw if styles else re.sub(r"\x1b\[[\d;]*m", "", raw), Program(name))


def ending(screen, program=TOY, settled="", ours=""):
    screen = screen_of(screen + BOX, program) if isinstance(screen, str) else screen
    return endings.report("turn", endings.new_words(screen, program, settled, ours), program)


@each_real
@pytest.mark.parametrize("styles", [True, False])
def test_the_input_box_is_told_from_its_placeholder(name, styles):
    for scene in ("fresh", "idle", "command", "error"):
        assert captured(name, scene, styles).typed == ""
    assert captured(name, "typing", styles).typed == "half typed"
    assert captured(name, "bigpaste", styles).typed.startswith("[Pasted")
    assert captured(name, "approval", styles).typed is None


@each_real
def test_real_endings(name):
    idle = captured(name, "idle")
    assert idle.closed and not idle.working
    assert re.fullmatch(
        r"I have read .* screen\. Shall I go on\?", ending(idle, Program(name)).last_words
    )
    assert ending(captured(name, "approved"), Program(name)).last_words == "Pushed."
    assert ending(captured(name, "denied"), Program(name)).status == "interrupted"
    assert ending(captured(name, "error"), Program(name)).failure == "server"
    assert captured(name, "command").working


def test_codex_ends_a_turn_under_its_folded_work_or_above_a_background_terminal():
    codex = Program("codex")
    for scene, words in (("folded", "I have read the cart. Shall I go on?"), ("background", "ok")):
        screen = captured("codex", scene)
        assert screen.closed and ending(screen, codex).last_words == words
    assert captured("codex", "planned").planning and not captured("codex", "folded").planning


def test_a_field_of_codexs_form_is_no_input_box():
    form = captured("codex", "form")
    assert form.typed is None and form.dialog.keys is None and "Print it?" in form.dialog.text


def test_a_queued_or_pasted_message():
    assert captured("claude", "queued").queued
    assert captured("claude", "interrupted").typed == "@hang"
    pasted = captured("codex", "pasted")
    assert pasted.working and pasted.typed.endswith("line three\nline four")


@each_real
def test_real_dialogs(name):
    approval, patch, ask = (captured(name, scene).dialog for scene in ("approval", "patch", "ask"))
    assert approval.complete and approval.keys and "touch pushed.txt" in approval.text
    assert "new.txt" in patch.text
    assert patch.complete == ("hello" in patch.text) == (name == "claude")
    assert ask.keys is None and "Which colour?" in ask.text


@pytest.mark.parametrize("head", ["", "──────\n Bash command\n rm -rf a … +9 lines\n"])
def test_a_dialog_that_is_cut_short_cannot_be_approved(head):
    raw = f"{head} rm -rf b\n Do you want to proceed?\n ❯ 1. Yes\n   2. No"
    assert not screen_of(raw, CLAUDE).dialog.complete


@pytest.mark.parametrize(
    ("prompt", "keys"),
    [
        ("Go on? [y/N] ", ("y", "n")),
        ("Go on (yes/no)? ", ("yes", "no")),
        ("Run shell command? (Y)es/(N)o/(D)on't ask again [Yes]: ", ("y", "n")),
        ("[sudo] password for ann: ", None),
        ("╭───╮\n│ Allow it? │\n│ ● 1. Yes, allow once │\n│   2. No │\n╰───╯", None),
    ],
)
def test_prompts_of_other_programs(prompt, keys):
    assert screen_of(f"> do it\nrm x\n{prompt}", TOY).dialog.keys == keys


@pytest.mark.parametrize(
    "raw",
    [
        f"Go on? [y/n]{BOX}",
        "Go on? [y/n] y\nGoing on.\n> ",
        f"❯ 1. Yes we can\n  2. No we cannot\nok{BOX}",
        "Which?\n\n› 1. the red one\n  2. the green one\n\n  ? for shortcuts",
    ],
)
def test_words_that_look_like_a_dialog_are_none(raw):
    assert screen_of(raw, TOY).dialog is None


def test_an_answered_prompt_is_no_part_of_the_last_words():
    assert ending("Ship it? [y/N] n\nKept back.").last_words == "Kept back."


def test_a_bare_prompt_is_a_box_only_while_the_cursor_is_on_it():
    assert screen_of("hello\narchitect> ", TOY).typed == ""
    assert screen_of("hello\n> \x1b[2mSay anything\x1b[0m", TOY).typed == ""
    assert screen_of("hello\n> \x1b[38;5;2mgreen words", TOY).typed == "green words"
    assert screen_of("hello\n> do it", TOY, at_line_start=True).typed is None
    assert screen_of("hello\n> do it\n\nLooking", TOY).typed is None


def test_spinners_clocks_wrapping_and_typing_are_no_news():
    words = "I changed the cart, and it adds up now."
    first = screen_of(f"Earlier.\n{words}\nUp 59s, 11:59 AM\n⠋ Thinking{BOX}", TOY)
    later = f"{textwrap.fill(words, 9)}\nUp 1m 2s, 12:00 PM\n⠙ Pondering{BOX}"
    assert same_tail(first.tail, screen_of(later.replace("> ", "> and"), TOY).tail)
    assert not same_tail("okay", "okayokay")


def test_control_sequences_and_huge_lines():
    noise = "\x1b]0;title\x07\x1b[2J\x1b[1;31mAll\x00 well\x1b[0m\x1b]8;;http://x\x1b\\."
    assert ending(noise).last_words == "All well."
    assert len(ending("[checkpoint " * 400_000).last_words) <= 8010


def test_rows_that_were_joined_before_a_redraw_are_parted():
    assert screen_of(f"{'Noted.':<40}⠹ Thinking{BOX}", TOY, width=40).working


@pytest.mark.parametrize("width", [7, 12, 30, 200])
def test_a_block_survives_wrapping_and_bullets(width):
    said = textwrap.wrap("Well. [checkpoint blocked] No key. [end checkpoint]", width)
    report = ending("❯ go\n\n● " + "\n  ".join(said), CLAUDE)
    assert (report.stated, report.last_words.split()) == ("blocked", ["No", "key."])


def test_thin_supervisors_block():
    block = "<checkpoint>\nstatus: workflow_done\nsummary: all of it\n</checkpoint>"
    assert ending(block).stated == "claims_done"


def test_a_block_is_taken_once_and_only_the_last():
    done, stuck = (f"[checkpoint {s}] So it is. [end checkpoint]" for s in ("done", "blocked"))
    settled = screen_of(done + BOX, TOY).tail
    assert ending(done, settled=settled).stated is None
    assert ending(textwrap.fill(done, 9), settled=settled).stated is None
    assert ending(f"{done}\nAnything else?", settled=settled).last_words == "Anything else?"
    assert ending(f"{done}\n{stuck}").stated == "blocked"
    assert ending(f"{done}\n> again\n{done}", settled=settled).stated == "claims_done"


def test_a_block_that_was_pasted_or_quoted_is_not_taken():
    block = "[checkpoint done] The cart adds up. [end checkpoint]"
    assert ending(f"> End like this:\n  {block}").stated is None
    assert ending(f"❯ End like this:\n\n  {block}\n\n● I will.", CLAUDE).stated is None
    assert ending(f"End like this: {block}", ours=f"End like this: {block}").last_words == ""
    assert ending(f"I should print\n{block}\nbut I cannot yet.").stated is None
    assert ending("[checkpoint STATUS] your report [end checkpoint]").stated is None


def test_a_block_that_says_working_hides_no_risk_or_question():
    report = ending("Next I drop the table.\n[checkpoint working] Half way. [end checkpoint]")
    assert report.stated == "progress" and "drop the table" in report.last_words
    assert ending("[checkpoint working] Red or green? [end checkpoint]").stated is None


@pytest.mark.parametrize("text", ["!rm -r .", "/exit", "quit", "key:enter", "oly-clipboard"])
def test_a_message_is_never_a_command(text):
    assert as_message(text, True) == f"Reply: {text} "


def test_a_message_is_one_line_without_keys():
    assert as_message("a\x1b[201~\r\n\tb\x03\x9b1m", True) == "a ⏎     b "
    assert len(as_message("é" * 9000, False).encode()) < 4096


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("/opt/bin/claude --resume", "claude"),
        ("node --no-warnings /usr/lib/node_modules/@anthropic-ai/claude-code/cli.js", "claude"),
        ("node /usr/lib/node_modules/@google/gemini-cli/dist/index.js", "gemini"),
        ("node /usr/bin/codex.js", "codex"),
        ("python3.12 -m aider.main", "aider"),
        ("python /home/ann/.local/bin/aider", "aider"),
        ("codex app-server", None),
        ("vim claude", None),
        ("python train.py codex", None),
        ("-bash", None),
    ],
)
def test_which_commands_are_agents(command, name):
    program = recognise(command.split(), PROGRAMS)
    assert (program and program.name) == name


def test_the_tables(tmp_path):
    def parsed(text):
        return parse_config(tmp_path / "config.toml", text).file

    assert parsed("").tmux is None
    assert "claude" in parsed("[tmux]").tmux.programs
    assert parsed('[oly]\ninterrupt = { Aider = "Ctrl+G" }').oly.interrupt == {"aider": "\x07"}
    with pytest.raises(ConfigError, match="no key that interrupts"):
        parsed('[tmux]\ninterrupt = { aider = "ctrl+m" }')
