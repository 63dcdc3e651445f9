"""`inspect FILE`."""

import json
import sys

import pytest

from threadwarden.adapters.agents.transcripts.tail import LONGEST_LINE
from threadwarden.bot.cli import main

from harness import transcripts as t

CODEX = [t.meta(), *t.codex_turn("a", "Hello."), *t.codex_turn("b", "Done. All tests pass.")]


@pytest.fixture
def inspect(tmp_path, capsys, monkeypatch):
    def run(content, *flags, path=tmp_path / "a.jsonl"):
        if content is not None:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        monkeypatch.setattr(sys, "argv", ["threadwarden", "inspect", str(path), *flags])
        return main(), *capsys.readouterr()

    return run


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_it_tells_how_the_thread_stands(inspect, encoding):
    code, out, err = inspect(
        t.lines(CODEX).replace("\n", "\r\n").strip().encode(encoding), "--json"
    )
    expected = {"agent": "codex", "turns": 2, "lastTurn": "completed", "label": "claims_done"}
    assert (code, err) == (0, "")
    assert json.loads(out).items() >= (expected | {"threadId": "thread-1", "turnId": "b"}).items()


def test_a_running_turn_counts_and_bad_lines_are_named(inspect):
    long = "x" * (LONGEST_LINE + 9)
    content = f'{long}\n{t.lines([t.user("Fix it"), *t.used("make")])}{{"type": "assi'
    code, out, err = inspect(content, "--json")
    expected = {"agent": "claude-code", "turns": 1, "lastTurn": "running", "skippedLines": 2}
    assert code == 0 and json.loads(out).items() >= expected.items()
    assert "line 1 is over the limit of 16 MiB, line 5 is not a whole JSON object" in err


def test_the_plain_report_shows_a_queued_message_and_no_control_sequence(inspect):
    records = [t.user("Fix it"), t.queue("enqueue", "Push"), t.assistant("Done.\x1b[2J")]
    _, out, _ = inspect(t.lines(records))
    assert "1 turn; the last completed" in out and "is queued" in out and "\x1b" not in out


def test_what_is_no_transcript_is_refused_with_the_reason(inspect, tmp_path):
    for result, reason in [
        (inspect(None), "No such file"),
        (inspect(None, path=tmp_path), "is a folder"),
        (inspect("\n"), "is empty"),
        (inspect('{"id": "a", "text": "Done."}\n'), "not a transcript"),
        (inspect(bytes(range(256))), "not a transcript"),
        (inspect(None, path="/dev/zero"), "not a transcript"),
        (inspect("y\n" * 10_000 + t.lines(CODEX)), "not a transcript"),
        (inspect("", "another.jsonl"), "Usage"),
    ]:
        assert result[:2] == (2, "") and reason in result[2]
