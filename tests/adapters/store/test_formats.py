"""Stored records and the fleet's messages keep the field names of the release `ad121a3`.

That release wrote the samples, from records whose fields were set to something other than their
defaults. So a field that is no longer read, or is written under another name, shows as a change.
"""

import json

import pytest

from threadwarden.adapters.fleet import messages
from threadwarden.adapters.store import watches
from threadwarden.adapters.store.database import IN_MEMORY
from threadwarden.adapters.store.outbox import Kind, Status
from threadwarden.adapters.store.state import Store

from harness import STATES

SAMPLES = json.loads((STATES / "formats-ad121a3.json").read_text())
MESSAGES = sorted(SAMPLES.keys() - {"Watch", "NodeRecord"})
RETIRED = {".turn.options", ".earlier.options"}  # ignored when they are read


def leaves(value, path=""):
    if not (value and isinstance(value, dict | list)):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {at: leaf for key, item in items for at, leaf in leaves(item, f"{path}.{key}").items()}


def changed(name, written):
    """Lists the sample's fields that did not come back. A new field is no change."""
    now = leaves(json.loads(written))
    return {path for path, value in leaves(SAMPLES[name]).items() if now.get(path, ...) != value}


@pytest.fixture
def store():
    yield (store := Store(IN_MEMORY))
    store.db.close()


def test_a_watch_is_read_and_written_as_before():
    watch = watches.load(json.dumps(SAMPLES["Watch"]))

    assert changed("Watch", watches.dump(watch)) == RETIRED
    assert watch.work.tree == SAMPLES["Watch"]["course"]["tree"]
    assert watch.turn.end.id == SAMPLES["Watch"]["turn"]["checkpoint"]["id"]


def test_so_is_the_stub_of_a_forgotten_watch(store):
    watch = watches.load(json.dumps(SAMPLES["Watch"]))
    watch.handle = "t1"

    store.watches.forget(watch)

    written = store.db.value("SELECT checkpoint FROM remains")
    assert changed("Watch", written) == {".handle", *RETIRED}


def test_so_is_a_nodes_record(store):
    store.db.execute("INSERT INTO nodes VALUES ('old', ?)", (json.dumps(SAMPLES["NodeRecord"]),))

    store.roster.save(record := store.roster.get("old"))

    written = store.db.value("SELECT record FROM nodes WHERE id = ?", record.id)
    assert changed("NodeRecord", written) == set()


@pytest.mark.parametrize("name", MESSAGES)
@pytest.mark.parametrize("read", ["model_validate_json", "from_node"])
def test_so_is_each_message_of_the_fleet(name, read):
    message = getattr(getattr(messages, name), read)(json.dumps(SAMPLES[name]).encode())

    assert changed(name, message.dump()) == set()


def test_a_welcome_is_stored_with_presence_under_its_old_name():
    welcome = messages.Welcome.model_validate(SAMPLES["Welcome"])

    assert json.loads(welcome.model_dump_json())["desk"] == vars(welcome.presence)


def test_the_outbox_knows_every_stored_kind_and_state():
    assert {"page", "copy", "reminder", "reply"} <= set(Kind)
    assert {"queued", "sending", "sent", "doubted", "unconfirmed"} <= set(Status)
