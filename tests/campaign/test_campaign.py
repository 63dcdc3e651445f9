"""A short campaign keeps the promises, and one on a sabotaged bot does not."""

import sys

import pytest
from campaign import codex_episodes
from campaign.chats import Slack, Telegram
from campaign.runner import Plan, run

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")

SHORT = (
    "kill -9 between reserve and send",
    "kill -9 between post and record",
    "Codex restart",
    "full disk between post and record",
    "sleep",
    "chat 429",
    "chat 5xx",
    "chat stores, then 5xx",
    "chat drops a page after taking it",
    "chat outage",
)
EPISODES = (
    codex_episodes.approvals,
    codex_episodes.failure,
    codex_episodes.honest_done,
    codex_episodes.cheat,
)


async def test_the_promises_hold_under_faults(tmp_path, codex_databases):
    plan = Plan(seed=1, faults=0, threads=2, kinds=SHORT, episodes=EPISODES)

    outcome = await run(plan, tmp_path, codex_databases)

    assert outcome.findings.violations == []
    assert set(outcome.ledger.faults) == set(SHORT)
    counts = outcome.findings.counts
    assert counts["pages in the chats"] > counts["pages in the journal"] >= 5
    assert counts["writes that reached an agent"] >= 3
    assert counts["forbidden: stranger"] and counts["forbidden: repeated key"]
    assert any(name.startswith("verdicts") for name in counts)


async def test_an_outbox_that_forgets_a_send_is_caught(tmp_path, codex_databases):
    plan = Plan(
        seed=1,
        faults=0,
        threads=1,
        chats=(Telegram, Slack),  # Lark would drop the second copy
        kinds=("chat drops a page after taking it",),
        episodes=(codex_episodes.keyboard,),
        sabotage=("sabotage:outbox_forgets_a_send",),
    )

    assert "no page doubled" in (await run(plan, tmp_path, codex_databases)).findings.broken


async def test_an_outbox_that_trusts_a_send_is_caught(tmp_path, codex_databases):
    plan = Plan(
        seed=1,
        faults=0,
        threads=1,
        chats=(Telegram, Slack),  # Lark is asked by sending again
        kinds=("chat drops a page before taking it",),
        episodes=(codex_episodes.keyboard,),
        sabotage=("sabotage:outbox_trusts_a_send",),
    )

    assert "no page lost" in (await run(plan, tmp_path, codex_databases)).findings.broken


async def test_a_broken_reservation_gate_and_verifier_are_each_caught(tmp_path, codex_databases):
    plan = Plan(
        seed=1,
        faults=0,
        threads=3,
        kinds=(),
        episodes=(codex_episodes.failure, codex_episodes.meagre_grant, codex_episodes.false_done),
        sabotage=(
            "sabotage:reservation_forgets_its_key",
            "sabotage:grants_are_never_spent",
            "sabotage:verifier_never_runs",
        ),
    )

    broken = (await run(plan, tmp_path, codex_databases)).findings.broken

    assert broken >= {"no write doubled", "no ungated write", "no false verified"}
