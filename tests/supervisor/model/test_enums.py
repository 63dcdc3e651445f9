"""The stored enums have wording, and a page loads back with the detail that it had."""

import pytest
from pydantic import TypeAdapter

from threadwarden.supervisor.model.enums import Failure, GrantProblem, HoldReason
from threadwarden.supervisor.model.evidence import Issue
from threadwarden.supervisor.model.pages import Cause, PageKind, Resolution, StallCause
from threadwarden.supervisor.model.step import Event
from threadwarden.supervisor.paging.summary import Heading
from threadwarden.templates.words import FOLDER, say


@pytest.mark.parametrize(
    ("template", "name", "values"),
    [
        ("pages.outcome", "what", Resolution),
        ("pages.stall", "cause", StallCause),
        ("pages.failure", "failure", Failure),
        ("verdicts.why_held", "why", [*filter(None, HoldReason), *GrantProblem]),
        ("summary.heading", "name", Heading),
    ],
)
def test_every_value_has_its_wording(template, name, values):
    for value in values:
        assert say(template, by="", source="codex", total=1, **{name: value})


def test_every_issue_is_put_into_words():
    assert [issue for issue in Issue if say("verdicts.issue", issue=issue) == issue] == []


def test_every_event_has_its_line_in_the_journal():
    blocks = (FOLDER / "journal.j2").read_text(encoding="utf-8")
    assert [event for event in Event if f"{{% block {event} %}}" not in blocks] == []


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("detail", ["", "other", "aborted", "not-delivered:turn_ended", "unknown"])
def test_a_stored_detail_loads_and_is_stored_again_unchanged(detail):
    stored = f'{{"key":"k","kind":"failed","since":1.0,"detail":"{detail}"}}'
    adapter = TypeAdapter(Cause)

    cause = adapter.validate_json(stored)

    assert (cause.kind, cause.detail) == (PageKind.FAILED, detail)
    assert adapter.dump_python(cause, mode="json")["detail"] == detail
