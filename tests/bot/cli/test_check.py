"""`check`, on real repositories and with no config."""

import os
import signal
import subprocess

import pytest

from harness.shop import PYTEST, make_shop
from harness.waiting import eventually
from harness.world import PROGRAM

GIT = ("git", "-c", "user.name=test", "-c", "user.email=test@localhost")


@pytest.fixture
def shop(tmp_path, monkeypatch):
    (folder := tmp_path / "shop").mkdir()
    make_shop(folder)
    (config := tmp_path / "config.toml").write_text("not a config")
    monkeypatch.setenv("THREADWARDEN_CONFIG", str(config))
    return folder


def commit(folder):
    subprocess.run([*GIT, "commit", "-qam", "Work", "--allow-empty"], cwd=folder, check=True)


def test_committed_work_is_verified_with_its_proof(shop, run_cli):
    (shop / "cart.py").write_text("def total(prices):\n    return sum(prices)\n")
    commit(shop)

    result = run_cli("check", str(shop), "--since", "HEAD~1", "--verify", PYTEST, "--json")

    assert (result.code, result.json["verdict"], result.json["proof"]) == (0, "verified", "tests")
    assert "test_sum" in result.json["provedTests"]["names"][0]
    assert result.json["runs"][0]["tests"] == {"passed": 2, "failed": 0, "skipped": 0}


def test_the_command_gets_the_callers_variables(shop, run_cli, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "sqlite://")
    (shop / "new.py").write_text("a = 1\n")

    result = run_cli("check", str(shop), "--since", "HEAD", "--verify", 'test "$DATABASE_URL"')

    assert result.code == 0


def test_the_found_command_is_named_and_its_output_stays_text(shop, run_cli):
    (shop / "tests/test_cart.py").unlink()
    (shop / "Makefile").write_text("test:\n\t@printf '\\033]0;title\\007 {{ 1 }}'; test ! -e bad\n")
    subprocess.run([*GIT, "add", "."], cwd=shop, check=True)
    commit(shop)
    (shop / "bad").write_text("work")

    result = run_cli("check", str(shop), "--since", "HEAD")

    assert result.code == 1
    assert "`make test`" in result.out and "\nfailed: " in result.out
    assert "{{ 1 }}" in result.out and "\x1b" not in result.out


def test_what_cannot_be_checked_gets_its_cause_and_its_fix(shop, run_cli, tmp_path):
    commit(shop)
    subprocess.run(
        [*GIT, "clone", "-q", "--depth=1", shop.as_uri()], cwd=shop / "tests", check=True
    )
    (empty := shop / "empty").mkdir()

    for folder, words, code, fix in [
        (tmp_path, ["HEAD"], 1, "git init"),
        (shop, ["mian"], 1, "Give --since a commit"),
        (shop / "tests/shop", ["HEAD~1"], 1, "git fetch --unshallow"),
        (empty, ["HEAD"], 1, "--verify"),
        (shop / "gone", ["HEAD"], 2, "There is no folder"),
        (shop, ["HEAD", "--timeout", "soon"], 2, "--timeout: 'soon' is not a duration"),
        (shop, ["HEAD", "--verify", "make || true"], 2, "would always pass"),
    ]:
        result = run_cli("check", str(folder), "--json", "--since", *words)

        assert (result.json["verdict"], result.json["proof"]) == ("unverified", "none")
        assert (result.code, fix in result.err) == (code, True), result.err


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
async def test_an_interrupted_check_leaves_nothing_behind(shop, tmp_path, how):
    (temp := tmp_path / "temp").mkdir()
    (shop / "new.py").write_text("a = 1\n")
    command = f"touch {tmp_path}/began; sleep 60"
    words = [PROGRAM, "check", "--since", "HEAD", "--verify", command]
    with subprocess.Popen(words, cwd=shop, env=os.environ | {"TMPDIR": str(temp)}) as process:
        try:
            await eventually((tmp_path / "began").exists)
            assert list(temp.iterdir())
        finally:
            process.send_signal(how)

    assert (process.returncode, list(temp.iterdir())) == (130, [])
