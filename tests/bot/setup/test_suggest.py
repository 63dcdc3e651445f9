"""`contract suggest`, and what `doctor` says of rules and contracts."""

import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from threadwarden.bot.config.load import parse_config
from threadwarden.bot.setup import detection, rule_checks, rules

from harness.shop import PYTEST, make_shop

PLAIN = "def test_a(): pass"
CASE = "import unittest\nclass A(unittest.TestCase):\n    def test_a(self): pass"
SCRIPT = json.dumps({"scripts": {"test": "vitest"}})
PLACEHOLDER = json.dumps({"scripts": {"test": 'echo "Error: no test specified" && exit 1'}})


def project(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    subprocess.run(["git", "init", "-q", folder], check=True)
    return folder.resolve()


@pytest.fixture(autouse=True)
def _python_on_the_path(monkeypatch):
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)


@pytest.mark.parametrize(
    ("files", "commands"),
    [
        ({"tests/test_a.py": PLAIN, "Makefile": "test:"}, ["python -m pytest -q"]),
        ({"tests/test_a.py": CASE, "tox.ini": "deps = pytest"}, ["python -m pytest -q"]),
        ({"tests/test_a.py": CASE, "tests/__init__.py": ""}, ["python -m unittest"]),
        ({"tests/test_a.py": CASE}, ["python -m unittest discover -s tests"]),
        (
            {"package.json": SCRIPT, "pnpm-lock.yaml": "", "go.mod": ""},
            ["pnpm test", "go test ./..."],
        ),
        ({"package.json": PLACEHOLDER, "Makefile": "lint test: build"}, ["make test"]),
        ({"package.json": "[", "Makefile": "test := 1", "examples/a/go.mod": ""}, []),
        (
            {"a b/Cargo.toml": "", "apps/web/package.json": SCRIPT, "yarn.lock": ""},
            ["cd 'a b' && cargo test --no-fail-fast", "cd apps/web && yarn test"],
        ),
    ],
)
def test_the_test_command_is_found(tmp_path, files, commands):
    assert detection.test_commands(project(tmp_path, files)) == commands


PARENT = '# All my code\n[[Watch]]\ncwd = "/code"  # mine\nprohibit = ".env"\n'
OWN = "# The shop\n[[Watch]]\nCWD   = '/code/shop'\nallow = { abort = 1 }  # few\n"
PAGING = '\n# At night\n[paging]\nafter = "0s"\n\n'


@pytest.mark.parametrize(
    "text",
    [
        "",
        PARENT,
        PARENT.replace("[[Watch]]", "[watch]"),
        PARENT + "name = 'code'\nbase = 'main'\n",
        PARENT + "telegram = { chat_id = 2 }\n[telegram]\nchat_id = 1\noperators = 1\n",
        PARENT + PAGING + OWN,
        OWN + PAGING + PARENT,
        OWN + "[Watch.contract]\n# slow\nverify = 'old'\nrisk = 'high'\n" + PAGING,
        OWN + "contract = 'a'\n[contracts.a]\nverify = 'old'\nrisk = 'high'\n",
        'watch = [\n  { cwd = "/code", prohibit = ".env" },  # mine\n]\n' + PAGING,
    ],
)
def test_a_rule_is_placed_where_it_matches_and_loses_nothing(text):
    config = parse_config(Path("/etc/config.toml"), text)

    result = rules.with_contract(config, Path("/code/shop"), {"verify": ["new"]}).result

    rule = result.policy.rule_for("/code/shop/api")
    assert rule.contract.checks.verify == ("new",)
    assert rule.contract.risky == ("high" in text)
    assert bool(rule.prohibit) == ("prohibit" in text and OWN not in text)
    assert rule.allow == {"abort": 1} if OWN in text else rule.allow["continue"] == 10
    for kept in (PARENT, OWN, PAGING.strip(), "# mine", "# slow"):
        assert (kept in result.text) >= (kept in text)


def test_suggest_tries_the_command_and_writes_only_when_told(tmp_path, run_cli):
    (shop := tmp_path / "shop").mkdir()
    make_shop(shop)
    config = tmp_path / "config.toml"
    text = f"# Mine\r\n[[watch]]\r\ncwd = '{shop}'\r\ncontract = {{ verify = 'make' }}\r\n"
    config.write_bytes(text.encode())
    words = ("contract", "suggest", str(shop), "--config", str(config), "--no-sandbox")

    broken = run_cli(*words, "--verify", "pytets -q", "--yes", "--replace")
    unasked = run_cli(*words, "--verify", "true")
    refused = run_cli(*words, "--verify", "true", "--yes")

    assert (broken.code, unasked.code, refused.code) == (1, 0, 1)
    assert "could not start" in broken.out and "--replace" in refused.err
    assert config.read_bytes() == text.encode()

    told = run_cli(*words, "--verify", PYTEST, "--yes", "--replace", "--json")

    assert told.json["written"]
    assert "test_sum" in told.json["trial"]["oldFailures"]["names"][0]
    assert config.read_bytes().startswith(b"# Mine\r\n[[watch]]\r\n")
    contract = tomllib.loads(config.read_text())["watch"][0]["contract"]
    assert contract == {"verify": [PYTEST], "sandbox": False}


def troubles(tmp_path, *watches):
    text = "".join(
        f"[[watch]]\ncwd = '{cwd}'\nallow.answer = 1\n"
        + (f"contract.verify = {json.dumps(verify)}\n" if verify else "")
        for cwd, verify in watches
    )
    findings = rule_checks.check(parse_config(tmp_path / "config.toml", text))
    return [f"{each.level} {each.text}" for each in findings if each.level != "ok"]


def test_doctor_finds_a_rule_that_cannot_match_and_a_contract_outside_git(tmp_path):
    project(tmp_path / "code/shop", {})
    (tmp_path / "notes").mkdir()
    watches = [("code/*/api", None), ("code/**/api", None), ("code", "true"), ("code/shop", None)]

    found = troubles(tmp_path, *watches, ("notes", "true"))

    assert [each for each in found if each.startswith("fail")] == [
        "fail code/shop can never match, since the rule for code comes first and covers it."
        " Move it above that one.",
        next(each for each in found if "notes has a contract, but is in no git" in each),
    ]


@pytest.mark.parametrize(
    ("command", "trouble"),
    [
        ("pytets -q", "fail.*`pytets` is neither"),
        ("# it's slow\ncd web && CI=1 jest 2>&1 | tial", "fail.*`tial` is neither"),
        ("python -m pytest -q", r"fail.*\.venv/bin/python has no module `pytest`"),
        ("./check.sh", "warn.*no program ./check.sh"),
        ("set -e; if [ -d web ]; then jest; fi; for a in b c; do echo $a; done", None),
        ("python -m unittest >out; f() { jest; }; f", None),
        ("command -v absent && absent", None),
        ("$RUNNER -q; cat <<END\nwords\nEND", None),
    ],
)
def test_doctor_finds_a_program_that_is_missing(tmp_path, command, trouble):
    programs = ("node_modules/.bin/jest", ".venv/bin/python")
    files = dict.fromkeys(programs, f"#!/bin/sh\ntouch {tmp_path}/ran")
    shop = project(tmp_path / "shop", files | {".venv/pyvenv.cfg": "home = /", "web/a": ""})
    for program in programs:
        (shop / program).chmod(0o755)

    found = troubles(tmp_path, ("shop", command))

    assert [bool(re.match(trouble or "^$", each)) for each in found] == [True] * bool(trouble), (
        found
    )
    assert not (tmp_path / "ran").exists()
