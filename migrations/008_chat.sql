-- The last event that each destination has been given.
CREATE TABLE outbox_cursors (destination TEXT PRIMARY KEY, event INTEGER NOT NULL) STRICT, WITHOUT ROWID;

-- A row goes when it is delivered.
CREATE TABLE outbox (
    n           INTEGER PRIMARY KEY AUTOINCREMENT,
    id          TEXT NOT NULL UNIQUE,
    destination TEXT NOT NULL,
    line        TEXT NOT NULL,  -- rows of one destination and line leave in order
    kind        TEXT NOT NULL,
    run_id      TEXT REFERENCES runs (id) ON DELETE CASCADE,
    state       TEXT NOT NULL DEFAULT 'waiting',
    since       REAL NOT NULL,  -- when it could first leave
    due_at      REAL,           -- set on exactly one waiting row of a line
    attempts    INTEGER NOT NULL DEFAULT 0,
    error       TEXT,
    body        TEXT NOT NULL
) STRICT;
CREATE INDEX outbox_due ON outbox (destination, due_at) WHERE due_at IS NOT NULL;
CREATE INDEX outbox_lines ON outbox (state, destination, line);
CREATE INDEX outbox_by_state ON outbox (state);
CREATE INDEX outbox_by_destination ON outbox (state, destination);
CREATE INDEX outbox_by_run ON outbox (run_id) WHERE run_id IS NOT NULL;

-- However a line loses its head (delivered, discarded, or deleted with its run), the next row takes over.
CREATE TRIGGER outbox_advances AFTER DELETE ON outbox WHEN old.due_at IS NOT NULL BEGIN
    UPDATE outbox SET due_at = since WHERE n = (
        SELECT min(n) FROM outbox WHERE destination = old.destination AND line = old.line AND state = 'waiting'
    );
END;
CREATE TRIGGER outbox_passes_the_dead AFTER UPDATE OF state ON outbox WHEN old.due_at IS NOT NULL BEGIN
    UPDATE outbox SET due_at = since WHERE n = (
        SELECT min(n) FROM outbox WHERE destination = old.destination AND line = old.line AND state = 'waiting'
    );
END;

CREATE TABLE chat_links (
    n         INTEGER PRIMARY KEY,
    id        TEXT NOT NULL UNIQUE,
    channel   TEXT NOT NULL,
    account   TEXT NOT NULL,
    peer      TEXT NOT NULL,
    user      TEXT NOT NULL REFERENCES users (name) ON DELETE CASCADE,
    linked_at REAL NOT NULL,
    UNIQUE (channel, account, peer)
) STRICT;
CREATE INDEX chat_links_by_user ON chat_links (user);

-- Links that a user has confirmed in the console, until the chat identity sends the code.
CREATE TABLE chat_codes (
    channel    TEXT NOT NULL,
    account    TEXT NOT NULL,
    peer       TEXT NOT NULL,
    user       TEXT NOT NULL REFERENCES users (name) ON DELETE CASCADE,
    proof      TEXT NOT NULL,  -- the code's signature
    tries      INTEGER NOT NULL,
    expires_at REAL NOT NULL,
    PRIMARY KEY (channel, account, peer, user)
) STRICT, WITHOUT ROWID;

-- What makes a message a repeat.
CREATE TABLE chat_marks (mark TEXT PRIMARY KEY, at REAL NOT NULL) STRICT, WITHOUT ROWID;
CREATE INDEX chat_marks_by_time ON chat_marks (at);

-- Where a run was asked for. It goes with the link, so a former identity hears no more of its user's runs.
CREATE TABLE chat_origins (
    run     INTEGER PRIMARY KEY REFERENCES runs (n) ON DELETE CASCADE,
    link    INTEGER NOT NULL REFERENCES chat_links (n) ON DELETE CASCADE,
    thread  TEXT NOT NULL,
    address TEXT NOT NULL,  -- what the messenger needs to answer there
    said    TEXT NOT NULL
) STRICT;
CREATE INDEX chat_origins_by_thread ON chat_origins (thread);
CREATE INDEX chat_origins_by_link ON chat_origins (link);

CREATE TABLE slack_cards (
    approval_id TEXT NOT NULL REFERENCES approvals (id) ON DELETE CASCADE,
    channel     TEXT NOT NULL,
    ts          TEXT NOT NULL,
    shown       TEXT NOT NULL,  -- the approval's state and votes, as the message has them
    PRIMARY KEY (approval_id, channel, ts)
) STRICT, WITHOUT ROWID;
