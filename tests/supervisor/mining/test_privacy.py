"""Whatever the journal and the skills hold, none of it is in the report."""

import json

from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

from threadwarden.bot.cli.mine import report
from threadwarden.templates.words import say

from harness.journals import EVERY_FRICTION, on_threads, write_journal

MARK = "zqxj"
SHAPES = ["{}", "/home/{}/shop", "https://{}.example/x", "git push {}", "test run {}", "{{{{{}}}}}"]
ODD = st.lists(st.sampled_from('aZ9 _-/.:@\n"{%é語'), max_size=8).map("".join)
private = st.builds(lambda shape, text: shape.format(MARK + text), st.sampled_from(SHAPES), ODD)


def plantings(value, secret):
    """Each way to put the secret in one place, so that the rest of the row is still understood."""
    yield from (secret, [secret], {secret: secret})
    if isinstance(value, str):
        yield value + secret
    elif isinstance(value, list):
        yield [*value, secret]
        for at, item in enumerate(value):
            yield from ([*value[:at], each, *value[at + 1 :]] for each in plantings(item, secret))
    elif isinstance(value, dict):
        yield value | {secret: secret}
        for key, item in value.items():
            yield from (value | {key: each} for each in plantings(item, secret))


@seed(1)
@settings(max_examples=6, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(private, private)
def test_no_planted_string_reaches_the_report(tmp_path, secret, other):
    rows = [(secret, facts) for _, facts in EVERY_FRICTION] + EVERY_FRICTION
    for event, facts in EVERY_FRICTION:
        for planted in plantings(facts, secret):
            rows += approval_around(event, planted)
    write_journal(tmp_path / "state", [(other + t, *row) for t, *row in on_threads(2, rows)])
    skill = tmp_path / "codex" / "skills" / MARK
    skill.mkdir(parents=True, exist_ok=True)
    head = f"---\ndescription: Run the tests of {other}\nname: {secret}\n---\n{secret}"
    (skill / "SKILL.md").write_text(head, encoding="utf-8")

    found = report(tmp_path / "state")

    assert len(found["candidates"]) > 25 and not found["candidates_left_out"]
    assert any("1 installed skill" in row["existing_overlap"] for row in found["candidates"])
    assert MARK not in (json.dumps(found) + say("mining.report", **found)).lower()


def approval_around(event, facts):
    """A page's closing is only read while the page is open."""
    return [EVERY_FRICTION[0], (event, facts)] if event == "closed" else [(event, facts)]
