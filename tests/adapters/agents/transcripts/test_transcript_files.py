"""A transcript tells the same story however it is written, read and resumed."""

import json

from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from threadwarden.adapters.agents.transcripts.claude import ClaudeParser
from threadwarden.adapters.agents.transcripts.codex import CodexParser
from threadwarden.adapters.agents.transcripts.tail import Tail
from threadwarden.supervisor.model import observations as seen

from harness import transcripts as t
from harness.properties import damaged, seeded

STORED = {kind: TypeAdapter(kind) for kind in (CodexParser, ClaudeParser, seen.TurnReport)}
CODEX = [t.meta(), *t.started("a"), *t.ran("pytest"), *t.completed("a", "Готово."), *t.started("b")]
CODEX += [t.event("turn_aborted", turn_id="b"), t.event("task_complete", error={"message": "No"})]
CODEX += [{"type": "compacted"}, t.event("entered_review_mode"), t.message("user", "<hook_prompt>")]
CLAUDE = [t.user("Fix it"), *t.used("pytest"), t.assistant("Готово.", usage={"input_tokens": 5})]
CLAUDE += [t.system("stop_hook_summary"), t.user("Stop hook feedback:\nLint", isMeta=True)]
CLAUDE += [t.queue("enqueue", "More"), t.queue("dequeue"), t.queue("popAll"), t.user("More", "p2")]
CLAUDE += [
    t.user("[Request interrupted by user]"),
    t.assistant("Overloaded", isApiErrorMessage=True),
]

words = st.text(st.characters(exclude_characters="\0", codec="utf-8"), min_size=1).filter(str.strip)


def jumbled(parser, records):
    record = st.sampled_from(records)
    return st.tuples(st.just(parser), st.lists(record | record.flatmap(damaged), max_size=12))


transcripts = jumbled(CodexParser, CODEX) | jumbled(ClaudeParser, CLAUDE)


def read(parser, records):
    return [told for record in records for told in parser.feed(record)] + parser.settle()


def endings(told):
    return [each.turn for each in told if isinstance(each, seen.TurnEnded)]


@seeded(80)
@given(
    st.lists(st.sampled_from([*CODEX, *CLAUDE]), min_size=1, max_size=6),
    st.sampled_from(["\n", "\r\n", "\n\n", "\n{broken\n"]),
    st.lists(st.floats(0, 1), max_size=8),
    st.sampled_from([1, 300, float("inf")]),
)
def test_each_record_is_read_once_wherever_the_writes_end(tmp_path, records, gap, cuts, budget):
    data = "".join(json.dumps(record, ensure_ascii=False) + gap for record in records).encode()
    file, found, cursor = tmp_path / "thread.jsonl", [], None
    for end in sorted([*cuts, 1]):
        file.write_bytes(data[: int(end * len(data))])
        tail = Tail(file, json.loads(json.dumps(cursor)))  # as after a restart
        found += tail.records(budget)
        while tail.behind:
            found += tail.records(budget)
        cursor = tail.cursor

    assert found == records


@seeded(150)
@given(transcripts)
def test_a_restart_after_any_record_changes_nothing(transcript):
    kind, records = transcript
    parser, told = kind(), []
    for record in records:
        told += parser.feed(record)
        parser = STORED[kind].validate_json(STORED[kind].dump_json(parser))

    assert told + parser.settle() == read(kind(), records)
    assert all(STORED[seen.TurnReport].dump_json(turn) for turn in endings(told))


@seeded(50)
@given(st.lists(words, max_size=4))
def test_each_turn_ends_once_with_its_own_words(answers):
    turns = [(f"turn-{number}", answer) for number, answer in enumerate(answers)]
    codex = [record for turn in turns for record in t.codex_turn(*turn)]
    claude = [r for turn, said in turns for r in (t.user("Go", turn), t.assistant(said))]

    for told in (read(CodexParser(), codex), read(ClaudeParser(), claude)):
        assert [(turn.id, turn.last_words) for turn in endings(told)] == turns
