"""A message of the largest size is refused in little memory, whatever its shape."""

import json
import subprocess
import sys

import pytest

from threadwarden.adapters.fleet.messages import MOST_VALUES, Result, Unreadable, Update

# In a process of its own, since the parser's memory is not Python's.
PROGRAM = r"""
import re, sys
from threadwarden.adapters.fleet.messages import *

def many(item, count): return b",".join([item] * count)

def bodies(count):
    for lead in (b"", b'"x":"\\u00e9",'):  # the second takes the path that spells out codes
        for field in (b"writes", b"holds"):
            yield b'{%s"watch":{"%s":[%s]}}' % (lead, field, many(b"{}", count // 2))
        yield b'{%s"roll":[%s]}' % (lead, many(b"1", count))
        yield b'{%s"facts":{"a":%s%s}}' % (lead, b"[" * count, b"]" * count)
    yield b'"' + b'\\",' * count
    yield b"\xff" * count

def peak(): return int(re.search(r"VmHWM:\s+(\d+)", open("/proc/self/status").read())[1])

before = peak()
for body in (*bodies(LARGEST // 3), *bodies(MOST_VALUES - 10)):
    try:
        Update.from_node(body)
    except Unreadable:
        continue
    sys.exit(f"it took {body[:40]}")
print((peak() - before) // 1024)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_wide_deep_and_malformed_messages_are_refused_in_little_memory():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)

    assert done.stderr == "" and int(done.stdout) < 120


def test_commas_and_brackets_in_a_text_are_no_values():
    text = '[{"a\\", ' * MOST_VALUES

    assert Result.from_node(json.dumps({"facts": {"text": text}}).encode()).facts["text"] == text
    with pytest.raises(Unreadable, match="more than 20,000 values"):
        Update.from_node(json.dumps({"at": 1, "roll": ["a"] * MOST_VALUES}).encode())
