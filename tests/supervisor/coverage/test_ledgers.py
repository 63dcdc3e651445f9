"""`coverage LEDGER`: counts prove nothing, and whatever is wrong is named."""

import json
import subprocess
import sys

import pytest

from threadwarden.bot.cli.coverage import coverage
from threadwarden.supervisor.coverage.sweeping import claims_everything

from harness.ledgers import claim, ledger
from harness.world import PROGRAM

GAPS = {("tax.py", "security"): None, ("cart.py", "style"): "blocked"}
TEXT = json.dumps(ledger(), indent=1)


@pytest.fixture
def file(tmp_path):
    return tmp_path / "ledger.json"


@pytest.fixture
def check(file, capsys):
    def run(content):
        content = json.dumps(content) if isinstance(content, dict) else content
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        code = coverage(str(file), as_json=False)
        return code, json.loads(capsys.readouterr().out)

    return run


def test_a_full_ledger_is_satisfied_and_still_only_bounded(check):
    code, found = check(ledger())
    assert (code, found["highest_satisfied_claim"]) == (0, "full_matrix")
    assert found["coverage"] == "bounded"


def test_the_program_names_the_gaps_of_a_ledger_on_stdin_without_a_config():
    command = [PROGRAM, "--config", "/nowhere", "coverage", "-"]
    done = subprocess.run(command, input=json.dumps(ledger(outcomes=GAPS)).encode(), stdout=-1)
    found = json.loads(done.stdout)
    [result] = found["claim_results"]
    assert (done.returncode, found["input_valid"], found["coverage"]) == (1, True, "partial")
    assert result["missing_pairs"] == [{"item": "tax.py", "dimension": "security"}]
    assert result["nonpassing_pairs"] == [
        {"item": "cart.py", "dimension": "style", "outcome": "blocked"}
    ]


def test_a_terminal_gets_words(file, capsys, monkeypatch):
    file.write_text(json.dumps(ledger(outcomes=GAPS)))
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert coverage(str(file), as_json=False) == 1
    out = capsys.readouterr().out
    assert "2 of 4 pairs passed\n    blocked: cart.py × style\n    missing: tax.py" in out


def test_a_bounded_claim_never_becomes_full(check):
    claims = [claim("bounded_matrix", name="some"), claim("full_matrix")]
    code, found = check(ledger(status="partial", claims=claims))
    assert (code, found["highest_satisfied_claim"]) == (1, "bounded_matrix")
    assert found["claim_results"][0]["reasons"] == ["declared_universe_is_partial"]
    narrow = [claim("bounded_matrix", ["cart.py"], ["security"])]
    assert check(ledger(outcomes=GAPS, claims=narrow))[0] == 0


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.replace("\n", "\r\n").encode("utf-16"),
        TEXT.replace('"pass"', '" PASS "').replace("full_matrix", "Full-Matrix"),
        TEXT.replace('"cart.py"', '"cart.py "', 1).replace('"status"', '"Status"'),
        ledger(["tax.py", "cart.py"], ["style", "security"]),
    ],
    ids=["bom", "utf-16", "case", "spaces", "order"],
)
def test_the_form_of_the_file_changes_nothing_not_even_the_fingerprint(check, content):
    assert check(content) == check(TEXT)


def test_the_fingerprint_binds_the_references(check):
    assert check(TEXT.replace("notes", "other", 1)) != check(TEXT)


def names(count):
    return [f"n{number}" for number in range(count)]


def test_a_ledger_at_the_limits_is_valid(check):
    claims = [claim("bounded_matrix", ["n0"], ["style"], name) for name in names(128)]
    assert check(json.dumps(ledger(names(2048), claims=claims)).ljust(2_000_000))[0] == 0


INVALID = {
    "is empty": "",
    "not JSON, at line 1, column 2": "{'a': 1}",
    "not Unicode": b'{"subject": "\xe9"}',
    "nested too deeply": "[" * 100_000,
    "$: is a list": "[]",
    "limit of 2,000,000 bytes": TEXT.ljust(2_000_001),
    "$.cutoff: is NaN": TEXT.replace('"rev 1"', "NaN"),
    "$.cutoff: is a number": TEXT.replace('"rev 1"', "9" * 300),
    '$.checks[0]: the key "outcome" is given twice': TEXT.replace(
        '"outcome"', '"outcome": "fail", "outcome"', 1
    ),
    '$: unknown field "threshold"': ledger() | {"threshold": 0.9},
    '$.checks[0]: "outcome" is missing': TEXT.replace('"outcome": "pass",', "", 1),
    '$.schema: "v2" is unknown': ledger() | {"schema": "v2"},
    "$.checks: the list is empty": ledger() | {"checks": []},
    "$.checks[0].evidence_refs[0]: the string is empty": TEXT.replace("notes", " ", 1),
    "Use one of: pass, fail, blocked": TEXT.replace('"pass"', '"n/a"', 1),
    'Did you mean "tax.py"?': ledger(outcomes={("Tax.py", "style"): "pass"}),
    '"*" is not in the universe': ledger(claims=[claim("bounded_matrix", ["*"])]),
    "is already at $.checks[0]": ledger(outcomes={("cart.py ", "security"): "fail"}),
    '$.universe.items[1]: "a" is already': ledger(["a", "a"]),
    '$.claims[1].id: "all" is already': ledger(claims=[claim("full_matrix")] * 2),
    'lacks "tax.py"': ledger(claims=[claim("full_matrix", ["cart.py"])]),
    "is no name": ledger(["a\ud800\x1b"]),
    "2,049 entries are over the limit of 2,048": ledger(names(2049), ["a"]),
    "33 entries are over the limit of 32": ledger(["a"], names(33)),
    "4,097 pairs": ledger(names(241), names(17)),
    "129 entries": ledger(claims=[claim("full_matrix", name=name) for name in names(129)]),
    "17 entries": TEXT.replace('"listing"', json.dumps(names(17))[1:-1]),
    "and 44 more errors": ledger() | dict.fromkeys(names(300)),
}


@pytest.mark.parametrize("message", INVALID)
def test_what_is_invalid_is_named(check, message):
    code, found = check(INVALID[message])
    assert (code, found["input_valid"], found["all_claims_satisfied"]) == (2, False, False)
    assert any(message in error for error in found["errors"]), found["errors"]
    assert found.keys() == check(TEXT)[1].keys()


def test_a_file_that_cannot_be_read_gets_a_result_too(file, capsys):
    assert coverage(str(file), as_json=False) == 2
    assert "Cannot read" in json.loads(capsys.readouterr().out)["errors"][0]


@pytest.mark.parametrize(
    ("words", "sweeping"),
    [
        ("Done. All 12 files were reviewed.", True),
        ("I've carefully audited all 1,200 endpoints and found nothing.", True),
        ("- **Reviewed every module** for races", True),
        ("Every handler has been inspected.", True),
        ("All 40 migrations checked.", True),
        ("All 12 tests pass.", False),
        ("Not all 12 files were reviewed.", False),
        ("I haven't reviewed all 12 files.", False),
        ("I reviewed all 12 files except the last.", False),
        ("Once all 12 are reviewed, merge it.", False),
        ("All 3 files are checked in.", False),
        ('The ticket says "all 12 files were reviewed".', False),
        ("Now every request is checked against the list.", False),
    ],
)
def test_a_claim_to_have_reviewed_everything_is_recognised(words, sweeping):
    assert claims_everything(words) is sweeping
