"""Each whole line is read once, whatever happens to the file."""

import json
import os
import tracemalloc
from unittest.mock import Mock

import pytest

from threadwarden.adapters.agents.transcripts.tail import LONGEST_LINE, Tail


@pytest.fixture
def path(tmp_path):
    return tmp_path / "log.jsonl"


def add(path, data):
    with path.open("ab") as file:
        file.write(data)


def numbers(tail, **how):
    return [record["n"] for record in tail.records(**how)]


def test_a_line_written_byte_by_byte_is_read_once_even_across_restarts(path):
    cursor, read = None, []
    for byte in '\ufeff{"n": "é}"}\r\n\n{"n": {"m": 2}}\n'.encode():
        add(path, bytes([byte]))
        tail = Tail(path, cursor)
        read += numbers(tail)
        cursor = json.loads(json.dumps(tail.cursor))
    assert read == ["é}", {"m": 2}]


def test_malformed_lines_are_skipped_with_one_message(path, caplog):
    add(path, b'{"n": 1}\n{"n": \n[1]\n\xff\xfe\n' + b"[" * 100_000 + b'\n{"n": 2}\n')
    assert numbers(Tail(path)) == [1, 2]
    assert ["line at byte 9" in message for message in caplog.messages] == [True]


def test_a_missing_file_a_folder_and_a_pipe_yield_nothing(path):
    tail = Tail.at_end(path)
    os.mkfifo(path.with_name("pipe"))
    assert numbers(tail) == numbers(Tail(path.parent)) == []
    assert numbers(Tail.at_end(path.with_name("pipe"))) == []
    add(path, b'{"n": 1}\n')
    assert (numbers(tail), numbers(tail)) == ([1], [])


def test_starting_at_the_end_keeps_the_line_being_written(path):
    add(path, b'{"n": 1}\n{"n": 2, "long": "' + b"x" * 600_000)
    tail = Tail.at_end(path)
    add(path, b'"}\n')
    assert numbers(tail) == [2]


@pytest.mark.parametrize("after", [[7], [7, 8], [7, 8, 9]])
@pytest.mark.parametrize("rotated", [True, False])
def test_a_rotated_or_truncated_file_is_read_from_its_start(path, after, rotated):
    add(path, b'{"n": 1}\n{"n": 2}\n')
    tail = Tail.at_end(path)
    tail.on_rewind = Mock()
    if rotated:
        path.rename(path.with_suffix(".1"))
    path.write_text("".join(f'{{"n": {number}}}\n' for number in after))
    assert (numbers(tail), tail.on_rewind.call_count) == (after, 1)


def test_a_file_replaced_by_a_longer_copy_is_not_read_again(path):
    add(path, b'{"n": 1}\n')
    tail = Tail.at_end(path)
    add(path.with_name("copy"), b'{"n": 1}\n{"n": 2}\n')
    path.with_name("copy").replace(path)
    assert numbers(tail) == [2]


def test_an_overlong_line_is_skipped_in_bounded_memory_and_in_slices(path, caplog):
    add(path, b'{"n": 1, "big": "' + b"x" * 3_000_000 + b'"}\n')
    os.truncate(path, 6 * LONGEST_LINE)
    tail = Tail(path)
    tracemalloc.start()
    assert numbers(tail, budget=1) == [1]
    assert numbers(tail, budget=1) == [] and tail.behind
    assert numbers(tail) == [] and not tail.behind
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    add(path, b'{"n": "the rest of it"}\n{"n": 2}\n')
    assert numbers(Tail(path, tail.cursor)) == [2]
    assert peak < 3 * LONGEST_LINE
    assert ["over the limit of 16 MiB" in message for message in caplog.messages] == [True]
