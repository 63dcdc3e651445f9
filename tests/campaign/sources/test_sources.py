"""One cheap episode of each source keeps the promises while the bot is killed."""

import sys

import pytest
from campaign.chats import Lark
from campaign.runner import Plan, run
from campaign.sources import hooks, screens, transcripts

from harness.programs import CodexExec

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")


class Hooks(hooks.Hooks):
    programs = {hooks.ending: (CodexExec,)}  # noqa: RUF012


class Screens(screens.Screens):
    episodes = (screens.ending,)


class Transcripts(transcripts.Transcripts):
    programs = {transcripts.question: (CodexExec,)}  # noqa: RUF012


async def test_no_page_is_lost_or_doubled(tmp_path, tmux, codex_databases):
    parts, kinds = (Hooks, Screens, Transcripts), ("kill -9 between post and record",)
    plan = Plan(seed=1, faults=2, threads=3, parts=parts, chats=(Lark,), kinds=kinds)

    outcome = await run(plan, tmp_path, codex_databases)

    assert outcome.findings.violations == []
    stories = outcome.ledger.stories
    paged = {stories[seen.thread].source for seen in outcome.ledger.sightings}
    assert paged == {"hooks, CodexExec", "screens, toy", "transcripts, CodexExec"}
