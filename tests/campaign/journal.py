"""Reads the bot's log as plain rows, with nothing imported from the product."""

import json
import sqlite3
from collections import defaultdict
from contextlib import closing


def read_journal(database):
    """Entries by thread id, or by a task's text. Those about neither are under None."""
    entries = defaultdict(list)
    with closing(sqlite3.connect(database)) as db:
        for thread_id, at, event, facts in db.execute(
            "SELECT coalesce(checkpoint ->> '$.task.text', thread_id), at, event, facts"
            " FROM journal LEFT JOIN watches ON handle = 't' || number ORDER BY id"
        ):
            entries[thread_id].append(json.loads(facts) | {"event": event, "at": at})
    return entries


def with_replaced(journal, earlier_journals):
    """Adds what only a state that was replaced by a restore had, marked as `replaced`."""
    whole = defaultdict(list)
    for thread_id in {key for each in (journal, *earlier_journals) for key in each}:
        entries = {
            json.dumps(entry, sort_keys=True): entry | {"replaced": each is not journal}
            for each in (*earlier_journals, journal)
            for entry in each.get(thread_id, ())
        }
        whole[thread_id] = list(entries.values())
    return whole
