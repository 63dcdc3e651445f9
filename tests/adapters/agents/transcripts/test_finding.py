"""Which files the configured paths stand for."""

import os

import pytest

from threadwarden.adapters.agents.transcripts import TranscriptsTable
from threadwarden.adapters.agents.transcripts.agent import OLD_EACH_ROUND, Finder

from harness.transcripts import append, meta

FILES = ["a/1.jsonl", "a/2.log", "a/deep/3.jsonl", "a/subagents/4.jsonl", "b[1]/5.jsonl"]


def changed(finder):
    return sorted(os.path.basename(change[0])[0] for change in finder.round() if change)


@pytest.mark.parametrize(
    ("paths", "found"),
    [
        ("~/a", "13"),
        (["a", "a/deep", "missing"], "13"),
        ("a/2.log", "2"),
        ("*/*.jsonl", "15"),
        ("**/*.jsonl", "135"),
        ("a/**", "13"),
        ("*/de?p", "3"),
        ("b[1]", "5"),
    ],
)
def test_files_folders_and_globs(tmp_path, monkeypatch, paths, found):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in FILES:
        append(tmp_path / name, meta())
    (tmp_path / "a" / "circle").symlink_to(tmp_path)
    finder = Finder(TranscriptsTable.model_validate({"paths": paths}).patterns(tmp_path))
    assert changed(finder) == list(found)
    assert changed(finder) == []


def test_old_files_are_looked_at_in_turn_and_new_ones_at_once(tmp_path):
    for number in range(3 * OLD_EACH_ROUND):
        os.utime(append(tmp_path / f"old-{number}.jsonl"), (0, 0))
    finder = Finder([tmp_path])
    changed(finder)
    assert len(list(finder.round())) == 1 + OLD_EACH_ROUND

    append(tmp_path / "2026" / "new.jsonl", meta())
    assert changed(finder) == ["n"]
    append(tmp_path / "old-7.jsonl", meta())
    assert [name for _ in range(3) for name in changed(finder)] == ["o"]
