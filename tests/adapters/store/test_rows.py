"""The rules for single rows, on a store with no daemon."""

import math
from pathlib import Path

import pytest

from threadwarden.adapters.messages import Card, Incoming, Section
from threadwarden.adapters.store.history import DAY, INBOX_KEPT, History
from threadwarden.adapters.store.outbox import Entry, Kind, Priority
from threadwarden.adapters.store.state import Store
from threadwarden.adapters.store.watches import FORGOTTEN_KEPT
from threadwarden.bot.config.files import ConfigError
from threadwarden.bot.config.load import parse_config
from threadwarden.supervisor.model.watch import Binding, Grant, Watch

WEEK = 7 * DAY


@pytest.fixture
def store(tmp_path):
    store = Store(tmp_path / "state.db")
    with store.db.transaction():
        yield store
    store.db.close()


def horizon_after_a_week(history):
    return [history.horizon(day * DAY, WEEK) for day in range(1, 9)][-1]


def test_a_clock_that_leaps_to_and_fro_ages_nothing(store):
    history = History(store.db)
    assert not any(history.horizon(day * DAY, WEEK) for day in (100, 9000, 100, 0) * 20)
    assert not any(history.horizon(day * DAY, WEEK) for day in range(101, 105))


def test_a_message_goes_whole_and_only_when_none_of_its_pages_stands(store):
    outbox, history, card = store.outbox, History(store.db), Card((Section("text"),))
    messages = (["a", "standing"], ["b", "c"], ["edited"], [".silent-node"])
    for pages in messages:
        for page in pages:
            handle = None if page.startswith(".") else "t1"
            outbox.put(Entry("chat", page, "page", 1, card, handle, page))
        outbox.sending(outbox.work("chat"), 0)
        outbox.sent(outbox.work("chat"), pages[0])
    outbox.revise_page("chat", "edited", Card((Section("done"),), closed=True))
    outbox.put(Entry("chat", "queued", "page", 1, card, "t1", "queued"))

    list(history.prune_outbox(horizon_after_a_week(history), {"standing"}))

    left = [page for (page,) in store.db.execute("SELECT page FROM outbox ORDER BY id")]
    assert left == ["a", "standing", "edited", ".silent-node", "queued"]


def test_a_plans_part_is_known_by_its_subject_even_when_it_is_deferred(store):
    card = Card((Section("text"),))
    for subject in ("page:laptop.p1:0", "copy:7:p2:0", "reply:7", "summary:1"):
        store.outbox.put(Entry("chat", subject, Kind.REPLY, Priority.URGENT, card))

    store.outbox.defer(after=0)

    rows = store.outbox.work("chat")
    assert [row.part_of for row in rows] == ["page:laptop.p1", "copy:7:p2", None, None]
    assert [row.must_arrive for row in rows] == [True, True, False, True]


def test_the_latest_commands_stay_known_and_one_that_waits_is_kept(store):
    inbox, history = store.inbox, History(store.db)
    messages = [Incoming(str(n), "1", "ada", 0, text="/here") for n in range(INBOX_KEPT + 50)]
    for message in messages:
        inbox.add("chat", message, 0)
    for message in messages[1:]:
        inbox.done("chat", message)

    list(history.prune_inbox(horizon_after_a_week(history)))

    assert store.db.execute("SELECT count(*) FROM inbox").fetchone()[0] < INBOX_KEPT + 5
    assert inbox.oldest("chat") == messages[0]
    assert not any(inbox.add("chat", message, 0) for message in messages[-INBOX_KEPT:])


def test_remains_are_bounded_but_a_persons_choice_is_never_lost(store):
    stored, total = store.watches, FORGOTTEN_KEPT + 5
    watches = [Watch(f"t{n}", "host", f"id-{n}", "", Grant(0)) for n in range(total)]
    watches[0].binding, watches[1].binding = Binding.RELEASED, Binding.MANUAL
    for watch in watches[:9]:
        stored.keep_receipt(watch, "key", {"ok": True})
    for watch in watches:
        stored.forget(watch)

    list(stored.prune_stubs())

    kept = [True, True, False, False, False, True]
    assert [bool(stored.stub("host", w.thread_id)) for w in watches[:6]] == kept
    assert [bool(stored.receipt(watch, "key")) for watch in watches[:6]] == kept


@pytest.mark.parametrize(("text", "keep"), [("For ever", math.inf), ("2 weeks", 14 * DAY)])
def test_keep_as_people_write_it(text, keep):
    assert parse_config(Path("/c.toml"), f'[history]\nkeep = "{text}"').file.history.keep == keep


@pytest.mark.parametrize("value", ['"1d"', '"never"', "30", '"2000d"'])
def test_a_wrong_keep_names_the_range(value):
    with pytest.raises(ConfigError, match='from "7d" to "366d", or "forever"'):
        parse_config(Path("/c.toml"), f"[history]\nkeep = {value}")
