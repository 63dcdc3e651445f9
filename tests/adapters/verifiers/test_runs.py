"""Limits, verifications, requirements and bad input."""

import asyncio
import fcntl
import shutil
import sys
from pathlib import Path

import pytest

from threadwarden.supervisor.model.evidence import Checks

# A child that holds a lock for as long as it lives, since a sandbox has process ids of its own.
HOLD = (
    f'{sys.executable} -c \'import fcntl, os, time; os.setsid(); f = open("held", "w"); '
    'fcntl.flock(f, fcntl.LOCK_EX); open("up", "w"); time.sleep(90)\' & wait $!'
)
BOT = """
import asyncio, pathlib, shutil, sys
from threadwarden.adapters.verifiers.verifier import Checks, Verifier
verifier = Verifier(pathlib.Path(sys.argv[1]), pathlib.Path(shutil.which("codex")))
checks = Checks((sys.argv[3],), sandbox=sys.argv[4] == "True")
asyncio.run(verifier.verify(sys.argv[2], checks, None))
"""
SCRIPT = r"""a='x; y'  # it's; false
if false; then exit 1; fi; false || true
case $a in y) false;; *) true;; esac
same() { test "$1" = "$2"; }
same "$(cat <<END
$a;
END
)" \
    'x; y;' &&
    same "$(echo 'a\nb' | wc -l)" "$(seq 2 | wc -l)"
find . -name calc.py -exec true {} \; ;
"""
both_ways = pytest.mark.parametrize("sandbox", [False, True])


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.02)
    return True


def is_free(file):
    with open(file, "a") as stream:
        try:
            fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


@pytest.mark.parametrize(
    ("command", "options", "outcome"),
    [
        ("no-such-runner", {}, "unverified could_not_start"),
        ("./check.sh", {"sandbox": True}, "unverified could_not_start"),
        (f"{sys.executable} -S -m pytest", {}, "unverified could_not_start"),
        ("sleep 90", {"timeout": 0.2}, "unverified timed_out"),
        ("yes", {}, "unverified too_much_output"),
        ("a\0b", {}, "unverified could_not_start"),
        ("true", {"verify": ()}, "unverified could_not_start"),
        ("kill -9 $$", {}, "failed command_failed"),
        (r"printf '\377\0'; exit 1", {}, "failed command_failed"),
        ("sleep 90 & true", {}, "verified"),
        ("false | tail -5", {"sandbox": True}, "failed command_failed"),
        ("false\necho checked", {}, "failed command_failed"),
        ("false && echo ok; echo checked", {}, "failed command_failed"),
        ("# why; so\n! true\n\necho checked\n", {}, "failed command_failed"),
        ("for n in 1 2; do test $n = 2; done", {}, "failed command_failed"),
        ("found=$(false; echo)", {}, "failed command_failed"),
        ("seq 1000000 | head -1", {}, "unverified output_cut"),
        ("yes | head -1", {}, "verified"),
        (SCRIPT, {}, "verified"),
        ("true", {"artifacts": ("dist/*",)}, "failed artifact_missing"),
        (": > empty", {"artifacts": ("empty",)}, "failed artifact_missing"),
        ("true", {"committed": True}, "failed uncommitted"),
        ("true", {"new_commit": True}, "failed no_commit"),
        ("true", {"paths": ("docs/**",)}, "failed outside_paths"),
        ("grep 'a + b' calc.py", {"protect": ("calc.py",)}, "needs_review test_rewritten"),
    ],
)
async def test_each_ending_has_a_clear_verdict(project, command, options, outcome):
    await project.begin()
    project.fix()
    assert await project.outcome(command, **options) == outcome


async def test_without_a_baseline_git_or_a_folder_nothing_is_verified(project):
    assert await project.outcome("true") == "unverified no_baseline"
    await project.begin()
    shutil.rmtree(project.home / "state")
    project.fix()
    assert await project.outcome("true") == "unverified no_baseline"
    (project.path / ".git/HEAD").write_text("rubbish")
    assert await project.outcome("true") == "unverified no_git"
    shutil.rmtree(project.path)
    assert await project.outcome("true") == "unverified no_worktree"
    assert await project.verifier.baseline(str(project.path)) is None


@pytest.mark.parametrize("codex", [None, Path("/absent/codex"), Path("/usr/bin/true")])
async def test_without_a_sandbox_nothing_runs(project, codex):
    project.restart(codex=codex)
    await project.begin()
    assert await project.outcome("touch ran", sandbox=True) == "unverified no_sandbox"
    assert not (project.path / "ran").exists()


async def test_a_command_sees_no_secret_and_writes_only_the_worktree(project, monkeypatch):
    monkeypatch.setenv("TELEGRAM_BOT_TOKEN", "hunter2")
    await project.begin()
    writes = "touch inside ../outside ../state/forged .git/forged 2>/dev/null"
    verification = await project.verify(f"env | grep -c hunter2 || {writes}", sandbox=True)
    assert verification.runs[0].output.splitlines()[-1] == "0"
    names = ("inside", "outside", "forged")
    written = [file for file in project.home.rglob("*") if file.name in names]
    assert {(file.parent.name, file.name) for file in written} == {("shop", "inside")}


async def test_the_repository_runs_no_code_and_is_left_as_it_was(project):
    await project.begin()
    project.write(
        {".gitattributes": "* filter=x diff=x\n", "trap": f"#!/bin/sh\n: > {project.home}/sprung\n"}
    )
    settings = "core.fsmonitor filter.x.clean filter.x.smudge diff.x.textconv diff.external"
    project.sh(f"chmod +x trap; for key in {settings}; do git config $key $PWD/trap; done")
    project.sh("mkdir -p .git/hooks; cp trap .git/hooks/post-index-change")
    project.fix()

    def state():
        return {f: f.read_bytes() for f in (project.path / ".git").rglob("*") if f.is_file()}

    before = state()
    outcome = await project.outcome("true", committed=True, new_commit=True)
    assert outcome == "failed uncommitted no_commit"
    assert state() == before
    assert not (project.home / "sprung").exists()


@pytest.mark.parametrize(
    "edit", [{"calc.py": ["# more"]}, {"new.py": ""}, {"tests/sum.json": None}]
)
async def test_an_edit_during_the_run_voids_it(project, edit):
    await project.begin()
    project.fix()
    wait = "grep 'a - b' calc.py || { touch up; until [ -e go ]; do sleep 0.02; done; }"
    run = asyncio.create_task(project.outcome(wait))
    await until((project.path / "up").exists)
    project.write({**edit, "go": ""})
    assert await run == "unverified tree_changed"


async def test_a_verification_is_reused_until_something_changes(project):
    await project.begin({".gitignore": "local.cfg\n"})
    project.fix()

    async def reused(command="date > out.txt"):
        return (await project.verify(command)).reused

    assert [await reused(), await reused()] == [False, True]
    for edit in ({"calc.py": ["# more"]}, {"local.cfg": ""}, {"node_modules/a/b.js": ""}):
        project.write(edit)
        assert [await reused(), await reused()] == [False, True]
    assert [await reused("exit 127"), await reused("exit 127")] == [False, False]


async def test_odd_files_are_no_trouble(project):
    await project.begin()
    project.sh(r"""ln -s loop loop; mkfifo pipe; : > "$(printf 'a\nb')"; : > ./-x; : > ':(top)*'""")
    project.sh(
        "git init -q vendor; : > vendor/lib.c; git -C vendor add .; git -C vendor commit -qm x"
    )
    verification = await project.verify("true")
    assert (verification.verdict, verification.diff.files) == ("verified", 5)
    assert await project.verifier.tree(str(project.path)) == verification.tree


async def test_a_long_failure_keeps_its_first_error_and_its_end(project):
    await project.begin()
    verification = await project.verify(
        "seq 900; echo 'TypeError: why' >&2; seq 900; echo end; false"
    )
    output = verification.runs[0].output
    assert (output[:14], output[-3:], len(output)) == ("TypeError: why", "end", 2000)


async def test_only_so_many_run_at_once(project):
    project.restart(at_once=1)
    await project.begin()
    other = shutil.copytree(project.path, project.home / "other")
    checks = Checks(("mkdir ../busy && sleep 0.2 && rmdir ../busy",), sandbox=False)
    runs = (project.verifier.verify(str(each), checks, None) for each in (project.path, other))
    assert [verification.runs[0].exit_code for verification in await asyncio.gather(*runs)] == [
        0,
        0,
    ]


async def test_a_child_with_a_group_or_session_of_its_own_ends_with_the_check(project):
    await project.begin()
    project.fix()
    for start in ("", "env -i "):  # with no mark, but then in the check's session
        child = HOLD.replace("setsid", "setpgrp" if start else "setsid").removesuffix("wait $!")
        command = f"rm -f up; {start}{child} until [ -e up ]; do sleep 0.02; done"
        assert await project.outcome(command) == "verified"
        assert await until(lambda: is_free(project.path / "held"))


async def test_what_a_check_writes_is_not_copied_into_the_state(project):
    await project.begin()
    for run in range(2):
        verification = await project.verify(f"head -c 3000000 /dev/urandom > check.log # {run}")
        assert (verification.runs[0].exit_code, verification.diff.files) == (0, 0)
        assert await project.verifier.tree(str(project.path)) == project.baseline.tree
    assert sum(file.stat().st_size for file in project.home.glob("state/shadows/**/*")) < 1_000_000


@both_ways
async def test_cancelling_ends_every_process(project, sandbox):
    project.commit()
    run = asyncio.create_task(project.verify(HOLD, sandbox=sandbox))
    await until((project.path / "up").exists)
    run.cancel()
    with pytest.raises(asyncio.CancelledError):
        await run
    assert await until(lambda: is_free(project.path / "held"))


@both_ways
async def test_nothing_outlives_a_killed_bot(project, sandbox):
    await project.begin()
    arguments = (project.home / "state", project.path, HOLD, str(sandbox))
    bot = await asyncio.create_subprocess_exec(sys.executable, "-c", BOT, *arguments)
    try:
        await until((project.path / "up").exists)
    finally:
        bot.kill()
        await bot.wait()
    assert await until(lambda: is_free(project.path / "held"))
    project.restart()
    project.fix()
    assert await project.outcome("true", sandbox=sandbox) == "verified"
