"""`hooks install`, `status` and `uninstall`, and their lines in `doctor`."""

import asyncio
import json
import subprocess
import sys

import pytest

from threadwarden.adapters.agents.hooks.entries import entries, is_ours
from threadwarden.bot import cli
from threadwarden.supervisor.model.enums import Source

from harness.world import CODEX, PROGRAM, Result

THEIRS = {"hooks": [{"type": "command", "command": "say fertig ✓"}]}
SETTINGS = {"description": "Größe", "hooks": {"Stop": [THEIRS], "PreCompact": [THEIRS]}}


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """The whole PATH, so that the developer's own agents are not found."""
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", str(folder))
    return folder


@pytest.fixture
def run(programs, monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["threadwarden", *map(str, arguments)])
        return Result(cli.main(), *capsys.readouterr())

    return run


@pytest.fixture
def claude(tmp_path):
    (tmp_path / "claude").mkdir()
    return tmp_path / "claude" / "settings.json"


@pytest.fixture
def codex(tmp_path, programs):
    (programs / "codex").symlink_to(CODEX)
    (tmp_path / "codex").mkdir(exist_ok=True)
    return tmp_path / "codex" / "hooks.json"


def load(path):
    return json.loads(path.read_bytes())


def save(path, settings):
    path.write_bytes(json.dumps(settings, indent=2, ensure_ascii=False).encode())


def backups(path):
    return [backup.read_bytes() for backup in sorted(path.parent.glob("*.bak*"))]


def test_a_fresh_install_can_be_repeated_and_undone(run, claude, codex, tmp_path):
    state = tmp_path / "xdg-state" / "threadwarden"
    assert run("hooks", "status", "--json").json["agents"]["codex"]["state"] == "missing"

    result = run("hooks", "install")

    assert result.code == 0
    assert "Hooks need review" in result.out and "Restart any Claude Code" in result.out
    assert state.is_dir() and not codex.with_name("config.toml").exists()
    for path, source in ((claude, Source.CLAUDE_CODE), (codex, Source.CODEX_HOOKS)):
        wanted = {event: [{"hooks": hooks}] for event, hooks in entries(source, state).items()}
        assert load(path) == {"hooks": wanted}

    inode = claude.stat().st_ino
    assert "already installed" in run("hooks", "install").out
    assert claude.stat().st_ino == inode

    assert run("hooks", "uninstall").code == 0
    assert [*claude.parent.iterdir(), *codex.parent.iterdir()] == []
    assert run("hooks", "uninstall", "--json").json["agents"]["claude"]["result"] == "unchanged"


def test_agents_are_found_or_named(run, tmp_path):
    nobody = run("hooks", "install")
    assert (nobody.code, nobody.out.count("skipped")) == (1, 2)
    assert run("hooks", "Install", "Claude-Code").code == 0

    result = run("hooks", "status", "--json")

    assert (result.code, result.json["skipped"], result.json["running"]) == (0, ["codex"], False)
    assert not (tmp_path / "codex").exists()
    for wrong in ([], ["instal"], ["install", "gemini"], ["status", "--all"]):
        result = run("hooks", *wrong)
        assert result.code == 2 and "Usage" in result.err


@pytest.mark.parametrize(
    ("indent", "newline", "encoding"),
    [(2, "\n", "utf-8"), (4, "\r\n", "utf-8-sig"), ("\t", "\n", "utf-16"), (None, "\n", "utf-8")],
)
def test_the_file_keeps_its_contents_and_its_style(run, claude, indent, newline, encoding):
    def styled(settings):
        text = json.dumps(settings, indent=indent, ensure_ascii=False) + "\n"
        text = text.replace("\n", newline)
        return (text if indent else text.replace(", ", ",")).encode(encoding)

    claude.write_bytes(styled(SETTINGS))

    run("hooks", "install")

    installed = load(claude)
    assert installed["hooks"]["Stop"][0] == THEIRS
    assert list(installed["hooks"])[:2] == ["Stop", "PreCompact"]
    if indent:
        assert claude.read_bytes() == styled(installed)
    else:
        assert claude.read_bytes().count(b"\n") == 1
    assert backups(claude) == [styled(SETTINGS)]

    claude.write_bytes(
        claude.read_text(encoding).replace("Größe", "Maß").replace("\n", newline).encode(encoding)
    )
    run("hooks", "uninstall")
    assert claude.read_bytes() == styled(SETTINGS | {"description": "Maß"})


@pytest.mark.parametrize(
    "original",
    [
        b"",
        b"{ }",
        b'{"hooks": {}, "n": 1.50e1, "s": "\\u00e9\\/"}',
        b'{\n  "hooks": {"Stop": [ ], "SessionEnd": [{"hooks": []}]}\n}\n\n',
        '{"description": "é"}'.encode("utf-8-sig"),
        '{"description": "é"}'.encode("utf-16"),
    ],
)
def test_codex_gets_plain_utf8_and_uninstall_gives_back_the_very_bytes(run, codex, original):
    codex.write_bytes(original)

    result = run("hooks", "install")

    assert "PermissionRequest" in json.loads(codex.read_bytes().decode())["hooks"]
    assert ("now plain UTF-8" in result.out) == (not original[:1].isascii())
    assert ('Remove "n", "s"' in result.out) == (b'"n"' in original)
    run("hooks", "uninstall")
    assert codex.read_bytes() == original


def test_a_link_the_mode_and_earlier_backups_survive(run, claude, tmp_path):
    target = tmp_path / "dotfiles" / "claude.json"
    target.parent.mkdir()
    claude.symlink_to(target)
    versions = [b'{"model": "a"}', b'{"model": "b"}']

    for version in [*versions, versions[0]]:
        target.write_bytes(version)
        target.chmod(0o640)
        run("hooks", "install")

    assert claude.is_symlink() and "hooks" in load(target)
    assert list(target.parent.iterdir()) == [target]
    assert backups(claude) == versions
    assert {path.stat().st_mode & 0o777 for path in claude.parent.iterdir()} == {0o640}


def test_older_entries_are_named_and_replaced_in_place(run, claude, codex, tmp_path):
    config = tmp_path / "other.toml"
    config.write_text('state_dir = "it\'s élsewhere"')
    run("--config", config, "hooks", "install")
    assert run("--config", config, "hooks", "status", "claude").code == 0
    for path in (claude, codex):
        old = json.loads(path.read_text().replace(sys.executable, "/old/python"))
        old["hooks"]["Stop"][0]["hooks"] += THEIRS["hooks"]
        old["hooks"]["Stop"] += [THEIRS, old["hooks"]["SessionEnd"][0]]
        old["hooks"]["PreCompact"] = old["hooks"].pop("SessionStart")
        save(path, old)

    result = run("hooks", "status", "claude")
    assert result.code == 1
    for reason in ("another Python", "another state folder", "none for SessionStart"):
        assert reason in result.out

    change = run("hooks", "install", "--json").json["agents"]["codex"]
    assert (change["result"], change["moved"]) == ("updated", [])
    assert run("hooks", "status", "claude").code == 0
    first, second = load(codex)["hooks"]["Stop"]
    assert is_ours(first["hooks"][0]["command"]) and [first["hooks"][1]] == second["hooks"]
    assert "/old/" not in codex.read_text() and "PreCompact" not in codex.read_text()

    assert "Your other Stop hooks have moved" in run("hooks", "uninstall", "codex").out
    assert load(codex) == {"hooks": {"Stop": [THEIRS, THEIRS]}}


@pytest.mark.parametrize(
    ("content", "where", "fix"),
    [
        (b'{\r\n  "a": 1,\r\n}', "line 2, column 9", "no comma"),
        (b'{\n  // mine\n  "a": 1}', "line 2, column 3", "no comments"),
        (b'{"a": "b', "line 1, column 7", "unterminated string"),
        (b'{"a": NaN}', "line 1, column 7", "not JSON"),
        (b'{"env": {"a": 1,\n "a": 2}}', "line 2, column 2", "Merge the two"),
        (b'{\n"a": "\xe9"}', "line 2, column 7", "Save the file as UTF-8"),
        (b"[]", "line 1, column 1", "must be an object"),
        (b'{"hooks": []}', "line 1, column 11", "an object of events"),
        (b'{"hooks": {"Stop": {}}}', "line 1, column 20", '"Stop" must be a list'),
        (b'{"hooks": {"Stop": [{"hooks": ["ls"]}]}}', "line 1, column 32", "a hook must be"),
        pytest.param(b"[" * 100_000, "line 1, column 1", "too deeply", id="deep"),
    ],
)
def test_a_broken_file_is_left_and_the_other_agent_is_done(run, claude, codex, content, where, fix):
    claude.write_bytes(content)

    for verb in ("status", "install", "uninstall"):
        result = run("hooks", verb)

        assert result.code == 1
        assert f"{claude}, {where}: " in result.err and fix in result.err
        assert codex.exists() == (verb == "install")
    assert list(claude.parent.iterdir()) == [claude] and claude.read_bytes() == content


def test_a_folder_or_a_looping_link_in_the_files_place_is_named(run, claude, codex):
    claude.mkdir()
    codex.symlink_to(codex)

    result = run("hooks", "install")

    assert result.code == 1
    assert "not a regular file" in result.err and f"cannot use {codex}" in result.err


def test_status_sees_hooks_that_are_switched_off_or_not_loaded(run, claude, codex):
    save(claude, {"disableAllHooks": True})
    save(codex, {"version": 1})
    run("hooks", "install")

    result = run("hooks", "status")
    assert result.code == 1
    assert "remove `disableAllHooks`" in result.out and "unknown field `version`" in result.out

    codex.with_name("config.toml").write_text("[features]\nhooks = false\n")
    assert "remove `features.hooks`" in run("hooks", "status", "codex").out


def test_status_names_a_watched_project_that_switches_hooks_off(run, claude, tmp_path):
    (config := tmp_path / "config.toml").write_text('[[watch]]\ncwd = "code/*"\n')
    (project := tmp_path / "code" / "shop" / ".claude").mkdir(parents=True)
    save(project / "settings.json", {"disableAllHooks": True})
    run("--config", config, "hooks", "install")

    result = run("--config", config, "hooks", "status")
    assert result.code == 1 and f"`disableAllHooks` from {project}/settings.json" in result.out

    save(project / "settings.local.json", {"disableAllHooks": False})
    assert run("--config", config, "hooks", "status").code == 0


def test_hooks_of_the_first_release_are_outdated_only_by_the_events_that_they_lack(run, claude):
    run("hooks", "install")
    settings = load(claude)
    for event in ("Interrupt", "Elicitation", "ElicitationResult"):
        del settings["hooks"][event]
    save(claude, settings)

    result = run("hooks", "status")

    assert result.code == 1 and "none for Interrupt, ElicitationResult, Elicitation." in result.out


def test_trust_is_unknown_when_codex_cannot_be_asked(run, codex, programs):
    (programs / "codex").unlink()
    (programs / "codex").write_text("#!/bin/sh\necho unknown subcommand; exit 2\n")
    (programs / "codex").chmod(0o755)
    run("hooks", "install")

    result = run("hooks", "status")

    assert result.code == 0 and "Whether Codex trusts them is unknown" in result.out


async def test_status_reports_what_real_codex_trusts(world, run, codex):
    await world.start()
    run("--config", world.config_file, "hooks", "install", "codex")
    reply = await world.owner.rpc.call("hooks/list", cwds=[str(world.project)])
    listed = reply["data"][0]["hooks"]
    reviews = {hook["eventName"]: f'trusted_hash = "{hook["currentHash"]}"' for hook in listed}

    async def status(**differences):
        states = reviews | differences
        tables = [
            f'[hooks.state."{hook["key"]}"]\n{states[hook["eventName"]]}\n' for hook in listed
        ]
        world.codex.configure(tail="".join(tables))
        return await asyncio.to_thread(run, "--config", world.config_file, "hooks", "status")

    result = await status(stop="", interrupt="enabled = false", sessionEnd='trusted_hash = "old"')
    assert result.code == 1
    for phrase in ("trust Stop yet", "Interrupt switched off", "trust SessionEnd since a change"):
        assert phrase in result.out

    result = await status()
    assert result.code == 0
    assert f"installed in {codex}. Codex trusts them." in result.out
    assert "Threadwarden: running." in result.out


def test_doctor_passes_with_claude_code_alone(programs, claude):
    doctor = subprocess.run([PROGRAM, "doctor"], capture_output=True, text=True)

    assert doctor.returncode == 0
    assert "warn  hooks:claude   missing" in doctor.stdout
    assert "hooks:codex" not in doctor.stdout and "gateway" not in doctor.stdout
