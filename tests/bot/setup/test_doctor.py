"""`doctor`. The `world` fixture fails any of these if it posts."""

import re
import shutil
import sys

from threadwarden.adapters.agents.installed import TESTED, packaged_codex
from threadwarden.bot.config.load import load_config
from threadwarden.bot.setup.doctor import doctor

from harness import ROOT
from harness.programs import CLAUDE
from harness.queue import GRANT, Night, make_project
from harness.waiting import eventually
from harness.wiretap import Wiretap
from standins.fake_slack import UNJOINED


def has_line(result, level, *phrases):
    lines = [line for line in result.out.splitlines() if line.startswith(level)]
    return any(all(phrase in line for phrase in phrases) for line in lines)


async def test_a_working_installation_passes(world):
    await world.start(world.telegram, world.slack)
    world.config_file.with_name(".env").chmod(0o600)
    (elsewhere := world.root / "elsewhere").mkdir()
    await (await world.thread(cwd=elsewhere, watched=False)).run("@say Hello.")

    async def counted():
        return (await world.ask("status"))["skipped"]["threads"]

    await eventually(counted)

    result = await world.cli("doctor")

    assert result.code == 0
    for subject in ("codex", "telegram", "slack", "watch", "daemon"):
        assert has_line(result, f"ok    {subject}"), result.out
    assert "gateway:local  Codex " in result.out
    assert has_line(result, "warn  .env", "can read TELEGRAM_BOT_TOKEN", "no OS keyring")
    assert has_line(result, "warn  skipped", "1 thread ", str(elsewhere), "[[watch]]")


async def test_each_failure_is_named_with_its_fix_and_hides_no_other(world):
    world.configure(
        world.telegram,
        slack=world.slack.config(True) | {"channel": UNJOINED},
        endpoints=[{"id": "lab", "url": f"unix://{world.root}/lab", "auth_token_env": "LAB_KEY"}],
    )
    env_file = world.config_file.with_name(".env")
    env_file.write_text(env_file.read_text().replace(world.telegram.fake.token, "1:mistyped"))

    result = await world.cli("doctor")

    assert result.code == 1
    assert has_line(result, "fail", "gateway:local", "Run `codex` once")
    assert has_line(result, "fail", "gateway:lab", "LAB_KEY")
    assert has_line(result, "fail", "TELEGRAM_BOT_TOKEN", "@BotFather")
    assert has_line(result, "fail", "slack", "/invite")
    assert "mistyped" not in result.out + result.err


async def test_missing_tokens_and_risky_settings_are_all_listed(world):
    world.configure(
        slack=world.slack.config(False) | {"operators": []},
        watch=[{"cwd": world.state_dir.parent}, {"cwd": world.root / "gone" / "*"}],
    )
    env_file = world.config_file.with_name(".env")
    env_file.write_text(f"TELEGRAM_BOT_TOKEN={world.telegram.fake.token}\n")
    env_file.chmod(0o644)

    result = await world.cli("doctor")

    assert has_line(result, "ok", "telegram")
    assert has_line(result, "fail", "SLACK_BOT_TOKEN", "not set")
    assert has_line(result, "fail", "SLACK_APP_TOKEN", "not set")
    assert has_line(result, "warn", "`operators` is empty")
    assert has_line(result, "warn", "can only be denied")
    assert has_line(result, "warn", "allows nothing")
    assert has_line(result, "warn", "gone/* does not exist")
    assert has_line(result, "warn  state", "a watched folder")
    assert has_line(result, "warn  config", "a watched folder")
    assert has_line(result, "warn", "chmod 600")
    assert has_line(result, "warn", "threadwarden run")
    assert not world.state_dir.exists()


async def test_a_missing_codex_a_missing_scope_and_the_temp_folder_are_found(world, piped):
    world.configure(world.slack)
    world.slack.fake.scopes = ("chat:write", "channels:history")

    doctor = await piped("doctor", PATH=str(world.project), TMPDIR=str(world.root))

    await doctor.expect("fail  codex          not on PATH")
    await doctor.expect("lacks the scope commands")
    await doctor.expect("lies in the temp folder")
    assert await doctor.ended() == 1


async def lines_about(world, capsys, *subjects):
    await doctor(load_config(str(world.config_file)))
    lines = capsys.readouterr().out.splitlines()
    return [" ".join(line.split()) for line in lines if line.split()[1] in subjects]


async def test_what_would_stop_a_projects_tasks_is_named(world, capsys, monkeypatch):
    make_project(world.project)
    (programs := world.root / "bin").mkdir()
    (programs / "git").symlink_to(shutil.which("git") or "")
    monkeypatch.setenv("PATH", str(programs))
    good = Night(world).rule()
    differences = {
        "good": {},
        "bare": {"cwd": programs},
        "lost": {"base": "trunk"},
        "idle": {"allow": {"answer": 1}},
        "remote": {"promote": "pull-request"},
    }
    rules = [good | {"name": name} | more for name, more in differences.items()]
    world.configure(watch=[*rules, {"cwd": world.project, "name": "open", "allow": GRANT}])

    lines = await lines_about(world, capsys, "tasks", "watch")

    expected = [
        *("ok tasks good takes tasks, which start from main", "fail tasks bare's folder"),
        *('fail tasks lost has no branch "trunk"', "fail tasks idle has no grant for start"),
        *("warn tasks idle has no grant for continue", "warn tasks idle has no grant for promote"),
        *(
            "fail tasks remote promotes by pull request, but `gh`",
            "fail tasks open has no contract",
        ),
    ]
    assert [line for line in lines[:6] if not line.startswith("ok watch")] == []
    assert [line[: len(start)] for line, start in zip(lines[6:], expected, strict=True)] == expected


async def test_a_chat_is_judged_by_the_rules_that_page_there(world, capsys):
    world.telegram.fake.chats[2002] = {"id": 2002, "type": "private", "first_name": "Second"}

    async def warnings(own):
        main = world.telegram.config(False) | {"operators": []}
        world.configure(telegram=main, watch=[{"cwd": world.project, "telegram": own}])
        world.config_file.with_name(".env").write_text(
            f"TELEGRAM_BOT_TOKEN={world.telegram.fake.token}\n"
        )
        lines = await lines_about(world, capsys, "telegram", "telegram:2002")
        return [line for line in lines if not line.startswith("ok")]

    assert await warnings({"chat_id": 2002, "operators": [2002], "excerpts": True}) == []
    (in_the_main_chat,) = await warnings({"operators": [2002]})
    assert "`excerpts = true` under [telegram]" in in_the_main_chat
    nobody, unread = await warnings({"chat_id": 2002})
    assert "`operators` is empty" in nobody and "where a [[watch]] rule" in unread


async def test_an_untested_version_of_a_program_or_a_daemon_is_a_warning(
    world, capsys, monkeypatch
):
    programs = {"codex": "echo codex-cli 9.1.0-alpha.2", "claude": "exit 1"}
    for name, script in programs.items():
        (world.project / name).write_text(f"#!/bin/sh\n{script}\n")
        (world.project / name).chmod(0o755)
    await world.start_codex()
    monkeypatch.setenv("PATH", str(world.project))
    async with Wiretap() as tap:
        tap.world = world
        tap.rewrite = lambda frame: frame | {"result": {"userAgent": "threadwarden/0.9.0 (Linux)"}}
        tap.configure()

        codex, daemon, claude = await lines_about(world, capsys, *programs, "gateway:local")

    assert codex.startswith("warn") and "is 9.1.0-alpha.2" in codex and TESTED["codex"][0] in codex
    assert daemon.startswith("warn") and "Codex 0.9.0" in daemon and "tested only with" in daemon
    assert claude.startswith("warn") and "unknown version" in claude


async def test_the_pinned_programs_count_as_tested(world, capsys, monkeypatch):
    world.configure()
    monkeypatch.setenv("PATH", f"{packaged_codex().parent}:{CLAUDE.parent}")

    lines = await lines_about(world, capsys, "codex", "claude")

    assert [line.split()[0] for line in lines] == ["ok"] * (1 + CLAUDE.exists())


def test_the_tested_versions_are_those_that_are_pinned_and_documented():
    root = ROOT
    pins = "".join((root / name).read_text() for name in ("pyproject.toml", "requirements.lock"))
    manual = (root / "docs/reference/figures.md").read_text()

    assert set(re.findall(r"openai-codex-cli-bin==([\d.]+)", pins)) == {TESTED["codex"][-1]}
    assert f"CODEX_VERSION ?= {TESTED['codex'][0]}\n" in (root / "Makefile").read_text()
    assert f"CLAUDE_VERSION := {TESTED['claude'][0]}\n" in (root / "Makefile").read_text()
    assert f"| Codex | {', '.join(TESTED['codex'])} |" in manual
    assert f"| Claude Code | {', '.join(TESTED['claude'])} |" in manual


async def test_each_missing_extra_is_named_and_hides_no_other(world, lark, capsys, monkeypatch):
    for module in ("a2a", "mcp", "google"):
        monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delitem(sys.modules, "google.protobuf", raising=False)

    async def missing(*chats, **tables):
        world.configure(*chats, **tables)
        lines = await lines_about(world, capsys, "lark", "a2a", "mcp")
        return [line.split()[:2] for line in lines if "extra" in line]

    assert await missing() == []
    assert await missing(peers={"allow_write_controls": True}) == [["warn", "mcp"]]
    assert await missing(lark, a2a={"port": 0}) == [["fail", "lark"], ["fail", "a2a"]]
