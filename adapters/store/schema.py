"""The database's tables. Each migration adds one version, and never changes once released."""

MIGRATIONS = (
    """
    CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

    CREATE TABLE watches (
        number INTEGER PRIMARY KEY,
        host TEXT NOT NULL,
        thread_id TEXT NOT NULL,
        checkpoint TEXT NOT NULL,
        status TEXT,  -- what `status` prints while nothing runs; null when not watched
        UNIQUE (host, thread_id)
    );

    CREATE TABLE receipts (
        handle TEXT NOT NULL,
        attempt INTEGER NOT NULL,
        key TEXT NOT NULL,
        envelope TEXT NOT NULL,
        PRIMARY KEY (handle, attempt, key)
    ) WITHOUT ROWID;

    CREATE TABLE journal (
        id INTEGER PRIMARY KEY,
        at REAL NOT NULL,
        handle TEXT,
        event TEXT NOT NULL,
        facts TEXT NOT NULL
    );
    CREATE INDEX journal_by_thread ON journal (handle, id);

    CREATE TABLE outbox (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        channel TEXT NOT NULL,
        subject TEXT NOT NULL,
        kind TEXT NOT NULL,
        priority INTEGER NOT NULL,
        card TEXT NOT NULL,
        handle TEXT,
        page TEXT,
        shared TEXT,
        reply_to TEXT,
        silent INTEGER NOT NULL,
        state TEXT NOT NULL DEFAULT 'queued',
        revision INTEGER NOT NULL DEFAULT 1,
        shown INTEGER NOT NULL DEFAULT 0,  -- the revision that the chat has
        repeat INTEGER NOT NULL DEFAULT 0,
        batch INTEGER,  -- the first row of the message that this one went out in
        ref TEXT,
        sent_at REAL,
        UNIQUE (channel, subject)
    );
    CREATE INDEX outbox_work ON outbox (channel, state = 'sent', priority, id)
        WHERE shown < revision;
    CREATE INDEX outbox_unconfirmed ON outbox (channel) WHERE state = 'unconfirmed';
    CREATE INDEX outbox_by_page ON outbox (page);
    CREATE INDEX outbox_by_ref ON outbox (channel, ref);
    CREATE INDEX outbox_by_batch ON outbox (batch);
    CREATE INDEX outbox_by_thread ON outbox (channel, handle, id);
    CREATE INDEX outbox_by_cause ON outbox (channel, shared, id) WHERE shared IS NOT NULL;

    CREATE TABLE buttons (
        key TEXT PRIMARY KEY,
        command TEXT NOT NULL,
        at REAL NOT NULL
    ) WITHOUT ROWID;

    CREATE TABLE inbox (
        id INTEGER PRIMARY KEY,
        channel TEXT NOT NULL,
        event TEXT NOT NULL,
        at REAL NOT NULL,
        message TEXT,  -- null once handled: the row stays to catch a redelivery
        UNIQUE (channel, event)
    );
    CREATE INDEX inbox_waiting ON inbox (channel, id) WHERE message IS NOT NULL;
    """,
    """
    CREATE TABLE timeline (  -- from `at`, until the thread's next row
        handle TEXT NOT NULL,
        at REAL NOT NULL,
        doing TEXT NOT NULL
    );
    CREATE INDEX timeline_by_thread ON timeline (handle, at);

    -- On a gateway.
    CREATE TABLE nodes (id TEXT PRIMARY KEY, record TEXT NOT NULL) WITHOUT ROWID;

    -- On a node: what the gateway has yet to confirm, and the orders that were carried out.
    CREATE TABLE uplink (number INTEGER PRIMARY KEY, body TEXT NOT NULL);
    CREATE TABLE orders (id TEXT PRIMARY KEY, at REAL NOT NULL, result TEXT) WITHOUT ROWID;
    """,
    """
    CREATE TABLE peer_tasks (  -- pages, as A2A shows them
        id TEXT PRIMARY KEY,
        handle TEXT NOT NULL,
        kind TEXT NOT NULL,
        fate TEXT NOT NULL,
        outcome TEXT NOT NULL,
        revision INTEGER NOT NULL,
        at REAL NOT NULL
    ) WITHOUT ROWID;
    CREATE INDEX peer_tasks_by_thread ON peer_tasks (handle, fate);

    CREATE TABLE peer_messages (
        key TEXT PRIMARY KEY,
        task TEXT NOT NULL,
        digest TEXT NOT NULL,
        result TEXT
    ) WITHOUT ROWID;
    """,
    """
    CREATE TABLE remains (  -- of forgotten threads, the oldest first
        id INTEGER PRIMARY KEY,
        host TEXT NOT NULL,
        thread_id TEXT NOT NULL,
        handle TEXT NOT NULL,
        binding TEXT NOT NULL,
        checkpoint TEXT NOT NULL,
        UNIQUE (host, thread_id)
    );
    """,
    """
    CREATE TABLE backlog (  -- on a node: one report for each thread, not yet in `uplink`
        thread TEXT PRIMARY KEY,
        rank INTEGER NOT NULL,
        body TEXT NOT NULL
    );
    CREATE INDEX backlog_by_rank ON backlog (rank);
    CREATE INDEX orders_by_age ON orders (at);
    CREATE INDEX orders_with_result ON orders (at) WHERE result IS NOT NULL;
    """,
)
