"""A typed line means what it says, or is refused in words."""

import json
import shlex
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from threadwarden.bot.cli import arguments
from threadwarden.bot.commands.context import Origin
from threadwarden.bot.commands.dispatch import refusal_reply
from threadwarden.bot.commands.grammar import Word, parse, split
from threadwarden.supervisor.model.commands import Caller, Command
from threadwarden.supervisor.model.enums import Reason, Refusal
from threadwarden.supervisor.model.verbs import Verb

from harness.properties import harmless, in_any_case, seeded, texts

STORED = TypeAdapter(Command)
WRITES = [Verb.STEER, Verb.ABORT, Verb.CONTINUE, Verb.APPROVE_HANDOFF]
WORDS = ["t1", "--", "—", "--key", "--page", "--contract", "--send", "--search", "--limit=", "2h"]
WORDS += ["off", "approve", "amend", "retract", "{", '"', "nudge-0001", *Reason]

gaps = st.sampled_from([" ", "  ", "\n", "\t", "\u00a0"])
handles = st.integers(1, 9999).map("t{}".format)
keys = st.text("abXY09_-", min_size=8, max_size=20).filter(lambda key: key[:2] != "--")
prose = st.text(min_size=1, max_size=40).map(str.strip).filter(bool)


def spellings(name):
    joined = st.sampled_from([str(name), name.replace("-", "_"), name.replace("_", "-")])
    return joined.flatmap(in_any_case)


@seeded(100)
@given(st.sampled_from(WRITES), handles, st.sampled_from(Reason), keys, prose, gaps, st.data())
def test_a_write_survives_a_phone_and_a_shell(verb, thread, reason, key, note, gap, data):
    meant = Command(verb, thread, reason, key, note if verb is Verb.STEER else "")
    words = [data.draw(spellings(verb)), thread, data.draw(spellings(reason)), key]
    words += [data.draw(st.sampled_from(["--", "—", "–"])), note] if meant.text else []

    assert parse(split(f"{gap}/{gap.join(words)}{gap}")) == meant
    assert parse([Word(word) for word in words], local=True) == meant
    in_reply = split(gap.join([words[0], *words[2:]]))
    assert parse(in_reply, in_reply=True) == replace(meant, thread=None)


@seeded(100)
@given(handles, st.lists(st.sampled_from(WORDS) | prose, min_size=1, max_size=5), gaps)
def test_an_answer_is_kept_word_for_word(thread, words, gap):
    answer = gap.join(words)
    meant = Command(Verb.ANSWER, thread, text=answer)

    assert parse(split(f"answer {thread} {answer}")) == meant
    assert parse([*map(Word, ["answer", thread, "--", answer])], local=True) == meant


FLAGS = ["-h", "--help", "--version", "--json", "--config", "--config=x", "--key", "--page"]
FLAGS += ["--file", "--", "—json", "'a'", '"b"', "c\nd", "nudge-0002"]
STARTS = [
    "answer t1",
    "steer t1 user_request nudge-0001 --note",
    "handoff t1 x",
    "delta t1 amends a",
]


def at_a_shell(words):
    words, options = arguments.split(words)
    command = parse([*map(Word, words)], local=True)
    text = command.text
    return json.loads(text)["claims"][0]["value"] if words[0] == "delta" else text, options, command


@seeded(400)
@given(st.sampled_from(STARTS), st.lists(st.sampled_from(FLAGS), max_size=3), st.integers(0, 2))
def test_text_with_words_like_flags_arrives_as_typed_or_is_refused(start, flags, place):
    text = ["first", "second", "third", "fourth"]
    text[place * 2 : place * 2] = flags
    meant = " ".join(text)

    marked = [*start.removesuffix(" --note").split(), "--", *text]
    assert at_a_shell(marked)[:2] == (meant, {})
    if not meant.startswith("--config="):  # which names a file that is not there
        assert at_a_shell([*start.split(), meant, "--json"])[:2] == (meant, {"--json": ""})
    if "--" in flags and place == 0:
        return  # it marks where the text begins
    try:
        assert at_a_shell([*start.split(), *text])[:2] == (meant, {})
    except arguments.Ambiguous:
        assert flags and place != 1


@pytest.mark.parametrize(
    ("line", "text", "options", "key"),
    [
        ("answer t1 run df -h first", "run df -h first", [], None),
        ("answer t1 df -h", "df -h", [], None),
        ("answer t1 use --key", "use --key", [], None),
        ("answer t1 -- --help", "--help", [], None),
        ("answer t1 approve --page p --key nudge-0001 --json", "approve", ["--json"], "nudge-0001"),
        ("answer t1 --key nudge-0001 'a b' --config c", "a b", ["--config"], "nudge-0001"),
        ("--json answer --key nudge-0001 t1 a b", "a b", ["--json"], "nudge-0001"),
        ("steer t1 user_request nudge-0001 --json -- a -h", "a -h", ["--json"], "nudge-0001"),
        ("steer t1 user_request nudge-0001 --json", "", ["--json"], "nudge-0001"),
        ("delta t1 amends a b --key nudge-0001", "b", [], "nudge-0001"),
    ],
)
def test_options_stand_around_the_text(line, text, options, key):
    got, found, command = at_a_shell(shlex.split(line))

    assert (got, list(found), command.key) == (text, options, key)


def test_an_option_is_never_taken_for_a_thread():
    with pytest.raises(Refusal):
        parse(split("status --top"))


def test_a_note_that_lacks_its_space_is_not_taken_for_a_key():
    with pytest.raises(Refusal, match="usage"):
        parse(split("/steer t1 user_request --carefully"))


@seeded(50)
@given(keys, prose)
def test_a_delta_in_words_carries_its_value_as_text(name, value):
    (claim,) = json.loads(parse(split(f"delta t1 amend {name} {value}")).text)["claims"]

    assert (claim["claim_id"], claim["value"]) == (name, value)


@seeded(400)
@given(
    st.sampled_from(Verb) | texts,
    st.lists(st.sampled_from(WORDS) | texts, max_size=5),
    st.sampled_from([{}, {"local": True}, {"in_reply": True}]),
)
def test_any_line_is_a_command_that_can_be_stored_or_a_refusal_that_can_be_read(verb, rest, how):
    words = [*map(Word, [verb, *rest])] if "local" in how else split(" ".join([verb, *rest]))
    try:
        command = parse(words, **how)
    except Refusal as refusal:
        reply = refusal_reply(refusal, Origin(Caller("cli", "me", "me"), 0))
        message = reply.data["error"]["message"]
        assert (reply.exit_code, harmless(message)) == (2, True)
    else:
        assert STORED.validate_json(STORED.dump_json(command)) == command
        if "local" in how and command.verb in WRITES:
            assert command.reason and command.key


@seeded(30)
@given(st.sampled_from([("answer t1", 4000), ("steer t1 user_request --", 500)]), st.characters())
def test_one_character_too_many_is_refused_and_never_cut(case, character):
    start, most = case
    longest = f"a{character * (most - 2)}z".encode(errors="replace").decode()

    assert parse(split(f"{start} {longest}")).text == longest
    with pytest.raises(Refusal, match="too_long"):
        parse(split(f"{start} {longest}z"))
