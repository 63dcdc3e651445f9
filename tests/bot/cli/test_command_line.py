"""Exit codes, envelopes and errors, with no daemon running."""

import re
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from threadwarden.bot.cli.programs import cli
from threadwarden.supervisor.model.verbs import Verb

from harness import ROOT


@pytest.fixture
def run(run_cli):
    return lambda line: run_cli(*line.split())


@pytest.mark.parametrize(
    ("words", "code"),
    [
        (["stear", "t1"], "INVALID_ACTION"),
        (["steer", "t1", "because", "nudge-0001"], "INVALID_REASON"),
        (["abort", "t1"], "INVALID_REASON"),
        (["steer", "t1", "user_request", "short"], "INVALID_IDEMPOTENCY_KEY"),
        (["steer", "t1", "user_request", "$(touch x)"], "INVALID_IDEMPOTENCY_KEY"),
        (["steer", "t1", "user_request", "nudge-0001\n"], "INVALID_IDEMPOTENCY_KEY"),
        (["steer", "t1", "user_request", "nudge-0001", "rm -rf"], "INVALID_ARGUMENT"),
        (["continue", "t9", "user_request", "--key-0001"], "INVALID_LAUNCH_ID"),
    ],
)
async def test_a_malformed_command_gets_its_code_and_an_example(world, words, code):
    world.configure()

    result = await world.cli(*words, "--json", stdin="user_request nudge-0001\n")

    assert (result.code, result.json["ok"], result.json["error"]["code"]) == (2, False, code)
    assert any(hint in result.json["error"]["message"] for hint in ("t7", "Usage"))


@pytest.mark.parametrize(
    ("line", "meant"),
    [
        ("stear t1", "steer"),
        ("doctro", "doctor"),
        ("tokens mvoe", "move"),
        ("hooks instal", "install"),
        ("nodes setpu", "setup"),
        ("board --signout", "--sign-out"),
        ("sessions --serch x", "--search"),
        ("status --jsno", "--json"),
    ],
)
def test_a_mistyped_word_gets_a_suggestion(run, line, meant):
    result = run(line)

    assert (result.code, result.out) == (2, "")
    assert re.findall(r"[Dd]id you mean '?([\w-]+)", result.err) == [meant]


@pytest.mark.parametrize(
    "line", ["Approve_Handoff -h", "-h DOCTOR", "status t1 --help", "nodes setup --url --help"]
)
def test_each_command_has_its_own_help(run, line):
    result = run(line)

    name = line.removeprefix("-h ").split()[0].lower().replace("_", "-")
    assert (result.code, result.out.startswith(f"Usage: threadwarden {name}")) == (0, True)


@pytest.mark.parametrize(
    "line",
    [
        "-- abort t1 user_request stop-0001",
        "status --config",
        "backup -",
        "board --sign-out --metrics-token",
        "service print --json",
        "tokens set NAME hunter2",
    ],
)
def test_a_wrong_use_is_refused_and_repeats_no_token(run, line):
    result = run(line)

    assert (result.code, bool(result.err), "hunter2" in result.err) == (2, True, False)


@pytest.mark.parametrize("line", ["--file {} --key nudge-0001", "--key nudge-0001 --file {}"])
def test_a_deltas_file_is_read_by_the_caller(run, tmp_path, line):
    assert "Cannot read" in run(f"delta t1 {line.format(tmp_path / 'absent.json')}").err


def test_the_main_help_is_the_same_however_it_is_asked_for(run):
    fresh = run("--json --help").out

    assert [run("-h").out, run("--help").out] == [fresh, fresh]
    assert (run("").code, run("").out) == (2, fresh)


@pytest.mark.parametrize("text", ["-h", "print it with --json"])
async def test_a_flag_that_may_be_meant_as_text_is_refused(world, text):
    result = await world.cli("answer", "t1", *text.split())

    assert (result.code, result.out, "Nothing was sent" in result.err) == (2, "", True)


async def test_a_config_that_has_gone_wrong_is_reported_by_the_fast_commands_too(world):
    world.configure()
    assert (await world.cli("status")).code == 0
    world.configure(paging={"aftre": "1s"})

    result = await world.cli("status")

    assert result.code == 2
    assert "paging: unknown key `aftre`; did you mean `after`?" in result.err


async def test_a_named_config_must_exist_and_a_missing_token_is_named(world):
    assert "threadwarden init" in (await world.cli("status")).err
    assert "no config at" in (await world.cli("--config", "~nobodyx/c.toml", "status")).err
    world.configure()
    world.config_file.with_name(".env").unlink()

    result = await world.cli("run")

    assert (result.code, "[telegram] needs TELEGRAM_BOT_TOKEN" in result.err) == (2, True)


async def test_state_from_a_later_release_is_left_alone(world):
    world.configure()
    await world.cli("log")
    with closing(sqlite3.connect(world.state_dir / "state.db")) as db:
        db.execute("PRAGMA user_version = 999")

    assert "later Threadwarden" in (await world.cli("run")).err


async def test_every_verb_is_in_both_helps_and_the_manual(world):
    world.configure()
    helped, manual = (
        (await world.cli("help")).out,
        (ROOT / "docs/reference/commands.md").read_text(),
    )

    overview = (await world.cli("--help")).out

    for usage, _ in cli.programs():
        assert f"threadwarden {usage}" in helped
    for verb in Verb:
        assert verb in overview
        assert f"threadwarden {verb}" in helped
        assert f"`{verb}" in manual


async def test_status_loads_no_heavy_library(world):
    world.configure()
    await world.cli("status")
    script = "import sys; from threadwarden.bot.cli import main; main(); print(*sys.modules)"

    run = subprocess.run(
        [sys.executable, "-c", script, "status"], env=world.env, capture_output=True
    )

    assert b"not running" in run.stdout
    assert not {b"asyncio", b"click", b"jinja2", b"pydantic"} & set(run.stdout.split())
