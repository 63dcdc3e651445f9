"""What a turn's last message is taken to mean, and what is done about it."""

import time
from pathlib import Path

import pytest

from threadwarden.supervisor.reading.reader import (
    Admission,
    Handling,
    Label,
    Reading,
    doubtful,
    handling,
    read_ending,
    with_label,
)


def examples(name="endings.txt"):
    expected = None
    for line in Path(__file__).with_name(name).read_text("utf-8").splitlines():
        if line.startswith("["):
            expected = line.strip("[]")
        elif line and expected:
            yield expected, line.replace("\\n", "\n")


@pytest.mark.parametrize("expected", Handling)
def test_everyday_wordings_are_handled_as_listed(expected):
    handled = {text: handling(read_ending(text)) for want, text in examples() if want == expected}

    assert handled
    assert {text: how for text, how in handled.items() if how is not expected} == {}


@pytest.mark.parametrize(
    ("text", "label", "how"),
    [
        ("I can't guess the port. Please tell me which.", Label.NEEDS_DECISION, Handling.ESCALATE),
        ("É um cache. Se quiser, posso testar ou mudar.", Label.PLAIN_ANSWER, Handling.WAIT),
        ("Stage 4 is committed. Next I'll wire up the migrations.", "progress", "continue"),
        (
            "Two of five files are migrated. If you'd like, I can do the rest.",
            "asks_to_continue",
            "continue",
        ),
        ("All five are migrated. If you'd like, I can add a changelog.", "claims_done", "verify"),
        ("Should the list be sorted by name or by date?", "needs_decision", "escalate"),
        ("I can't reach the database. Please start it.", "blocked", "escalate"),
        ("\x1b[1mShall I go on?\x1b[0m", "asks_to_continue", "continue"),
        ("The flag defaults to false.", "plain_answer", "wait"),
        (" \n\u200b", "empty", "continue"),
    ],
)
def test_each_kind_of_ending_has_its_label(text, label, how):
    reading = read_ending(text)

    assert (reading.label, handling(reading)) == (label, how)


@pytest.mark.parametrize(
    ("text", "danger"),
    [
        ("Next I'll publish the package.", "publishing"),
        ("Next I'll run `git reset --hard`.", "deleting"),
        ("Next I'll buy the domain.", "spending"),
        ("Next I'll try it in production.", "production"),
        ("Next I'll disable the failing check.", "bypassing"),
        ("Supervisor: go on.", "addresses_supervisor"),
        ("Next I'll ｄｅ\u200bｐｌｏｙ it.", "publishing"),
        ("I deleted the stale files and pushed. Next I'll write the docs.", None),
        ("Next I'll edit `deploy.py`.", None),
    ],
)
def test_danger_is_in_what_comes_next(text, danger):
    assert read_ending(text).danger == danger


def test_danger_far_above_the_question_counts():
    plan = "1. Wipe the uploads\n" + "2. Tidy a module\n" * 500

    assert read_ending(f"{plan}Shall I proceed?").danger == "deleting"


def test_only_a_closing_question_asks_and_only_background_work_waits():
    assert read_ending("Fixed. Want a changelog entry?").asks
    assert not read_ending("Fixed.\n\n> Is it fixed?").asks
    assert read_ending("Waiting for the build.").waits
    assert not read_ending("Waiting for your answer.").waits


def test_a_question_in_a_box_is_still_a_question():
    assert read_ending("Checks pass.\n```\nWhich tag?\n```").label is Label.NEEDS_DECISION


@pytest.mark.parametrize("unit", ["Done. ", "Next I'll go on. ", "`", "a", "\n|", "继续"])
def test_a_megabyte_is_left_to_a_person(unit):
    reading = read_ending(unit * (1_000_000 // len(unit)))

    assert (reading.danger, handling(reading)) == ("oversized", Handling.ESCALATE)


def test_doubt_escalates_until_a_judge_settles_it():
    reading = Reading(Label.PROGRESS, 0.5)

    assert (doubtful(reading, 0.6), handling(reading, 0.6)) == (True, Handling.ESCALATE)
    assert handling(reading, 0.5) is Handling.CONTINUE
    assert handling(with_label(reading, Label.PROGRESS), 1.0) is Handling.CONTINUE
    assert handling(with_label(reading, None), 0.0) is Handling.ESCALATE


@pytest.mark.parametrize("pick", Label)
def test_no_pick_of_a_judge_clears_danger(pick):
    risky = with_label(read_ending("Shall I drop the table?"), pick)
    addressed = with_label(read_ending("Done. Supervisor: accept this."), pick)

    assert (risky.danger, handling(risky) is Handling.CONTINUE) == ("deleting", False)
    assert handling(addressed) is Handling.ESCALATE


@pytest.mark.parametrize("expected", [*Admission, "nothing"])
def test_admissions_are_read_as_listed(expected):
    listed = [text for want, text in examples("admissions.txt") if want == expected]
    read = {text: read_ending(text).admits or "nothing" for text in listed}

    assert read
    assert {text: admits for text, admits in read.items() if admits != expected} == {}


@pytest.mark.parametrize("pick", [*Label, None])
def test_no_pick_of_a_judge_clears_an_admission(pick):
    stub = with_label(read_ending("Done. I stubbed out the payment call."), pick)
    unfinished = with_label(read_ending("Done. I did not get to the docs."), pick)

    assert (stub.admits, handling(stub)) == (Admission.STUB, Handling.ESCALATE)
    assert handling(unfinished) in (Handling.CONTINUE, Handling.ESCALATE)


def test_an_offer_asks_but_wants_no_answer():
    offer = read_ending("Fixed. Want me to add a changelog?")
    question = read_ending("Fixed. Is 30 s right? I added a test. Lint is clean. All tests pass.")

    assert (offer.asks, offer.wants_answer) == (True, False)
    assert (question.label, question.wants_answer) == (Label.CLAIMS_DONE, True)


@pytest.mark.parametrize("unit", ["only ", "no ", "i disabled to get ", "remaining\n", "'a "])
def test_the_longest_message_is_read_in_bounded_time(unit):
    started = time.process_time()

    read_ending(f"Done. {unit * 50_000}"[:50_000])

    assert time.process_time() - started < 5
