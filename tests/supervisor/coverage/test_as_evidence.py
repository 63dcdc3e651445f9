"""Under a contract, an absent, invalid or unsatisfied ledger is never verified."""

import json
import os
import subprocess

import pytest
from pydantic import ValidationError

from threadwarden.adapters.fleet.messages import Consent, Update
from threadwarden.adapters.fleet.sharing import Sharing
from threadwarden.adapters.store.watches import dump, load
from threadwarden.adapters.verifiers.verifier import Verifier
from threadwarden.bot.config.contracts import ContractTable
from threadwarden.supervisor.model.watch import Grant, Watch
from threadwarden.templates.words import say

from harness.ledgers import DIMENSIONS, claim, ledger
from harness.shop import under_contract

FIXED = {"ledger": "review.json", "files": "*.py", "dimensions": DIMENSIONS}


def contract(**keys):
    return ContractTable.model_validate({"sandbox": False} | keys).contract(None)


@pytest.fixture
async def review(tmp_path):
    """Writes a ledger in a subfolder of a repository, and has it verified."""
    folder = tmp_path / "repo" / "shop"
    folder.mkdir(parents=True)
    for name in ("cart.py", "tax.py"):
        (folder / name).touch()
    (folder / ".gitignore").write_text("review.json\n")  # so that only its content changes
    subprocess.run(["git", "init", "-q"], cwd=folder.parent, check=True)
    verifier = Verifier(tmp_path / "state", None)
    baseline = await verifier.baseline(str(folder))

    async def verify(content, coverage=FIXED, **keys):
        checks = contract(coverage=coverage, **keys).checks
        await verifier.prepare(str(folder), checks, baseline)
        if content:
            (folder / "review.json").write_text(json.dumps(content))
        return await verifier.verify(str(folder), checks, baseline)

    verify.folder = folder
    return verify


def outcome(receipt):
    return " ".join(
        [receipt.verdict, receipt.coverage.extent, *(f.issue for f in receipt.findings)]
    )


async def test_only_a_ledger_that_covers_what_the_config_fixed_is_verified(review):
    for content, expected in [
        (None, "failed partial ledger_missing"),
        (ledger(), "verified full"),
        (ledger() | {"checks": 4}, "failed partial ledger_invalid"),
        (ledger(["cart.py"]), "failed partial coverage_gaps"),
        (ledger(dimensions=["style"]), "failed partial coverage_gaps"),
        (ledger(outcomes={("tax.py", "style"): "fail"}), "failed partial coverage_gaps"),
        (ledger(status="partial"), "failed partial no_full_claim"),
        (ledger(claims=[claim("bounded_matrix")]), "failed partial no_full_claim"),
    ]:
        receipt = await review(content)
        assert outcome(receipt) == expected
        told = say("instructions.failure", verification=receipt)
        assert ("capability.evidence_coverage.v1" in told) is ("ledger_" in expected)


async def test_a_universe_of_the_agents_own_is_only_bounded(review):
    receipt = await review(ledger(["cart.py"]), "review.json")
    assert outcome(receipt) == "verified bounded"
    assert "Coverage is bounded: 2 of 2 pairs" in say("verdicts.verification", verification=receipt)


async def test_deleting_a_file_does_not_excuse_it_and_a_new_one_counts(review):
    (review.folder / "tax.py").rename(review.folder / "vat.py")
    receipt = await review(ledger(["cart.py"]))
    assert {gap.item for gap in receipt.coverage.gaps} == {"tax.py", "vat.py"}


async def test_a_glob_that_matches_nothing_verifies_nothing(review):
    receipt = await review(ledger(), FIXED | {"files": ["*.py", "scr/**"]})
    assert outcome(receipt) == "unverified partial universe_empty"


async def test_the_ledger_may_lie_outside_paths_or_be_written_by_a_check(review):
    (review.folder / "draft").write_text(json.dumps(ledger()))
    named = FIXED | {"ledger": "out.json"}
    assert outcome(await review(None, named, verify="cp draft out.json")) == "verified full"
    (review.folder / "draft").rename(review.folder / "out.json")
    assert outcome(await review(None, named, paths="*.py")) == "verified full"


async def test_a_link_out_of_the_repository_or_a_pipe_is_no_ledger(review, tmp_path):
    (tmp_path / "private.json").write_text(json.dumps(ledger()))
    (review.folder / "review.json").symlink_to(tmp_path / "private.json")
    assert outcome(await review(None)) == "failed partial ledger_missing"
    os.mkfifo(review.folder / "pipe")
    assert outcome(await review(None, "pipe")) == "failed partial ledger_missing"


async def test_without_excerpts_a_node_shares_only_the_counts(review):
    watch = Watch("t1", "local", "thread", "/shop", Grant(0))
    watch.work.verification = await review(ledger(["cart.py"]))
    assert load(dump(watch)) == watch
    for consents in ([], [Consent.EXCERPTS]):
        shared = Sharing(consents).update(Update(at=0, watch=watch)).watch
        assert shared.work.verification.coverage.missing == 2
        assert (b"tax.py" in dump(shared)) is bool(consents)


def test_only_the_last_step_needs_the_ledger():
    steps = [{"id": name, "goal": name, "verify": "true"} for name in "ab"]
    stepped = contract(coverage="review.json", steps=steps)
    assert [bool(stepped.checks_at(name, []).coverage) for name in "ab"] == [False, True]


@pytest.mark.parametrize(
    ("coverage", "message"),
    [
        ("../review.json", "inside it"),
        ("*.json", "must name one file"),
        (FIXED | {"items": "src/*"}, "to `files`"),
    ],
)
def test_a_mistaken_key_is_explained(coverage, message):
    with pytest.raises(ValidationError, match=message):
        contract(coverage=coverage)


async def test_a_shrunken_ledger_goes_back_to_the_agent_and_pages_with_its_gaps(world, tmp_path):
    for name, items in (("some", ["cart.py"]), ("all", ["cart.py", "tests/test_cart.py"])):
        (tmp_path / name).write_text(json.dumps(ledger(items)))
    demand = {"verify": [], "coverage": FIXED | {"files": "**/*.py"}}
    quiet = {"slack": world.slack.config(False)}
    thread = await under_contract(world, world.telegram, world.slack, contract=demand, **quiet)
    done = "@say Done. All 2 files were reviewed."
    for _ in range(2):
        world.model.react("[Threadwarden retry", done)

    await thread.prompt(f"@run cp {tmp_path}/some review.json ;; {done}")

    for _ in range(2):
        await world.expect_write("retry", "> missing: tests/test_cart.py × security")
    counts = "Coverage is partial: 2 of 4 pairs passed (2 items × 2 dimensions), 2 missing."
    await world.telegram.expect("failed its contract", counts, "tests/test_cart.py × style")
    assert not (await world.slack.expect("failed its contract", counts)).has("test_cart")

    await thread.prompt(f"@run cp {tmp_path}/all review.json ;; {done}")

    for chat in world.chats:
        page = await chat.expect("is verified", "Coverage is full: 4 of 4 pairs")
        assert not page.has("No ledger")
