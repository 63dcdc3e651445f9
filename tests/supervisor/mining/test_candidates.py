"""`mine` finds what recurs across runs, and changes nothing."""

import json
import shutil
from contextlib import closing

import pytest

from threadwarden.adapters.store.database import Database
from threadwarden.adapters.store.history import Journal
from threadwarden.bot.cli.mine import mine, report
from threadwarden.supervisor.mining.operations import approval_facts, operation
from threadwarden.supervisor.mining.tally import Friction
from threadwarden.supervisor.model.requests import Request, RequestKind
from threadwarden.templates.words import say

from harness.journals import (
    EVERY_FRICTION,
    approval,
    decision,
    delivery,
    on_threads,
    verification,
    write_journal,
)


@pytest.fixture
def mined(tmp_path):
    def run(rows, *fields):
        write_journal(tmp_path / "state", rows)
        found = report(tmp_path / "state")["candidates"]
        return [tuple((row | row["observed"])[field] for field in fields) for row in found]

    return run


def files(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_every_friction_becomes_a_whole_candidate(tmp_path):
    write_journal(tmp_path, on_threads(5, EVERY_FRICTION))
    found = report(tmp_path)
    assert {row["observed"]["friction"] for row in found["candidates"]} == set(Friction)
    assert all(all(row.values()) for row in found["candidates"])
    assert found["candidates"][0]["observation_class"] == "safety-gap"
    assert "5 times, in 5 runs of 5 threads" in say("mining.report", **found)


def test_repeats_within_one_run_are_no_pattern_but_attempts_are_runs(mined):
    failure = verification("command_failed")
    assert mined(on_threads(1, failure * 9)) == []
    rows = [*failure, *decision("finish", "verified"), *failure, *delivery("abort", "delivered")]
    assert mined(on_threads(1, rows + failure), "runs", "threads") == [(3, 1)]


def test_only_a_severe_one_off_qualifies(mined):
    rows = on_threads(1, verification("test_deleted", "uncommitted"))
    assert mined(rows, "variant", "confidence", "decision") == [("test_deleted", "low", "defer")]


def test_different_checks_and_commands_are_not_lumped_together(mined):
    def rows(n):
        failed = verification("command_failed", command=f"pytest {n}")
        return [(f"t{n}", *row) for row in (*failed, *approval(asked="other command", group=n))]

    assert mined(rows(1) + rows(2)) == []


def test_what_did_not_really_happen_is_not_counted(mined):
    late = delivery("steer", "delivery-unknown", "gap") + delivery("steer", "delivered")
    lost_a_race = delivery("answer", "not-delivered", "overtaken")
    reused = verification("command_failed", reused=True)
    assert mined(on_threads(3, late + lost_a_race + reused)) == []


@pytest.mark.parametrize(
    ("asked", "answers", "expected"),
    [
        ("test run", ["approved"], ("wait-friction", "metadata", "adopt")),
        ("test run", ["approved", "approved", "denied"], ("wait-friction", "guidance", "reject")),
        ("git push", ["approved"], ("wait-friction", "guidance", "reject")),
        ("git push", ["denied"], ("safety-gap", "guidance", "adopt")),
    ],
)
def test_only_a_routine_step_never_denied_is_proposed_for_a_rule(mined, asked, answers, expected):
    rows = on_threads(3, [row for answer in answers for row in approval(answer, asked=asked)])
    assert mined(rows, "observation_class", "candidate_surface", "decision") == [expected]


def test_an_old_and_damaged_journal_is_mined_and_left_as_it_is(tmp_path):
    broken = [("t1", "paged", "{"), ("t1", "paged", "[]"), ("t1", "verification", {"issues": 1})]
    write_journal(tmp_path, on_threads(2, approval()) + broken, version=1)
    before = files(tmp_path)
    found = report(tmp_path)
    assert (found["skipped_rows"], files(tmp_path)) == (3, before)
    assert [row["decision"] for row in found["candidates"]] == ["defer"]


def test_what_a_crash_left_in_the_log_is_read_and_left_there(tmp_path):
    write_journal(tmp_path / "live", [])
    with closing(Database(tmp_path / "live" / "state.db")) as db:
        Journal(db).add(0, "t1", "lapsed", {})
        crashed = shutil.copytree(tmp_path / "live", tmp_path / "crashed")
    before = files(crashed)
    assert (report(crashed)["journal_rows"], files(crashed)) == (1, before)


def test_no_state_is_an_empty_report_and_a_bad_one_is_named(tmp_path, capsys):
    config, state = tmp_path / "config.toml", tmp_path / "state"
    config.write_text('state_dir = "state"')
    assert (mine(str(config), False), state.exists()) == (0, False)
    assert "The journal is empty" in capsys.readouterr().out
    write_journal(state, [], version=999)
    assert mine(str(config), False) == 1
    (state / "state.db").write_text("not a database" * 99)
    assert mine(str(config), False) == 1
    later, broken = capsys.readouterr().err.splitlines()
    assert "a later Threadwarden" in later and "not a database" in broken


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("cd shop && git -C . push origin fix 2>&1 | tail -3", "git push"),
        ("git push origin main --force-with-lease", "git history rewrite"),
        ("git add -A && git commit -m 'Fix; rm the rest'", "git commit"),
        ("CI=1 .venv/bin/python -m pytest -q", "test run"),
        ("bash -lc 'npm run test:unit'", "test run"),
        ("uv pip install requests", "package install"),
        ("pytest && ./ship.sh", "other command"),
        ("pytest $(rm -rf data)", "file deletion"),
        ("pytest" + " " * 2000 + "; ./ship.sh", "other command"),
        ("echo git push", "other command"),
    ],
    ids=range(10),
)
def test_a_command_has_the_class_of_its_gravest_part(command, expected):
    assert operation(command) == expected


def test_no_word_of_a_request_is_journalled():
    facts = approval_facts(Request("k", RequestKind.COMMAND, "t", "./ship.sh --to acme"))
    assert facts == {"asked": "other command", "group": facts["group"] & 0xFFFF}


async def test_an_approval_asked_in_every_thread_is_found_with_or_without_the_daemon(world):
    skill = world.project / ".agents" / "skills" / "acme-history"
    skill.mkdir(parents=True)
    (skill / "SKILL.md").write_text("---\nname: acme\ndescription: >\n  How to commit.\n---\n")
    await world.start()
    for number in range(3):
        thread = await world.thread(f"acme-{number}")
        await thread.prompt("@escalate git add acme.txt ;; @say I reviewed all 3 files.")
        await (await world.telegram.expect("needs your approval")).reply("approve")
        await world.telegram.expect("delivered")
        await world.telegram.expect("ended its turn", "No ledger backs that")

    shutil.rmtree(world.codex.home / "skills")  # Codex's own would overlap too
    running = await world.cli("mine", "--json")
    await world.stop()
    before = files(world.state_dir)
    assert report(world.state_dir)["candidates"] == running.json["candidates"]
    assert files(world.state_dir) == before

    row = running.json["candidates"][0]
    assert (row["observed"]["variant"], row["observed"]["approved"]) == ("git commit", 3)
    assert (row["decision"], "1 installed skill" in row["existing_overlap"]) == ("adapt", True)
    assert "acme" not in running.out
    assert "acme" not in json.dumps((await world.ask("why", "t1"))["entries"])
