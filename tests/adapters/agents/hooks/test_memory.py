"""What a release stored of a hooked thread is read, and written back under the same names."""

from threadwarden.adapters.agents.hooks.process import AgentProcess, Mode
from threadwarden.adapters.agents.hooks.thread import Memory

STORED_BY_AD121A3 = {
    "pid": 41,
    "process": {"pid": 41, "born": 12.5},
    "seat": "tui",
    "transcript": "/shop/t.jsonl",
    "codex_home": None,
    "last_event": "s1.Stop-1-42",
    "turn": "p1",
    "unbidden": True,
    "turn_offset": 7,
    "idle_rounds": 2,
    "queued": "d1",
    "unheard": {"digest": "d2", "seems_a_persons": True},
    "answer": "Here is the list.",
    "asked": {"k1": {"fingerprint": "f1", "at": 1.5, "offset": 9}},
    "posted": {"write_id": "w1", "heading": "Go on", "turn": "p1", "at": 2.5, "taken": True},
}


def test_the_memory_of_a_release_loses_nothing():
    memory = Memory.model_validate(STORED_BY_AD121A3)

    assert (memory.process, memory.mode) == (AgentProcess(41, 12.5), Mode.TUI)
    stored = memory.model_dump(mode="json")
    assert STORED_BY_AD121A3["asked"]["k1"].items() <= stored["asked"]["k1"].items()
    assert all(stored[name] == old for name, old in STORED_BY_AD121A3.items() if name != "asked")
