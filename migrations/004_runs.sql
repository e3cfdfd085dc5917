CREATE TABLE agents (id TEXT PRIMARY KEY, settings TEXT NOT NULL) STRICT;

CREATE TABLE conversations (
    id       TEXT PRIMARY KEY,
    owner    TEXT NOT NULL,     -- user:NAME or channel:ID
    last_run INTEGER NOT NULL,
    title    TEXT NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX conversations_by_time ON conversations (last_run);
CREATE INDEX conversations_by_owner ON conversations (owner, last_run);

CREATE TABLE runs (
    n               INTEGER PRIMARY KEY AUTOINCREMENT,
    id              TEXT NOT NULL UNIQUE,
    agent_id        TEXT NOT NULL,
    conversation_id TEXT NOT NULL,
    source          TEXT NOT NULL,
    owner           TEXT NOT NULL,
    user            TEXT,                        -- the person who asked, if any
    depth           INTEGER NOT NULL,            -- how many follow-ups led here
    skills          TEXT,
    status          TEXT NOT NULL,
    lane            TEXT,                        -- where a queued run waits; NULL behind another of its conversation
    worker          TEXT,                        -- the claim: set exactly while the run is running
    crashes         INTEGER NOT NULL DEFAULT 0,  -- workers that died holding it since its last turn
    restored        INTEGER NOT NULL DEFAULT 0,  -- it was unfinished in a copy that was restored
    ending          TEXT,                        -- the status that it takes once its write is settled
    created_at      REAL NOT NULL,
    ended_at        REAL,
    tokens          INTEGER NOT NULL DEFAULT 0,
    writes_applied  INTEGER NOT NULL DEFAULT 0,
    writes_failed   INTEGER NOT NULL DEFAULT 0,
    error           TEXT,
    output          TEXT,
    input           TEXT NOT NULL
) STRICT;
CREATE INDEX runs_by_conversation ON runs (conversation_id);
CREATE INDEX runs_unfinished ON runs (conversation_id) WHERE ended_at IS NULL;
CREATE INDEX runs_by_status ON runs (status);
CREATE INDEX runs_by_agent ON runs (agent_id);
CREATE INDEX runs_by_user ON runs (user);
CREATE INDEX runs_by_time ON runs (created_at);
CREATE INDEX runs_queued ON runs (lane) WHERE lane IS NOT NULL;
CREATE INDEX runs_claimed ON runs (worker, source) WHERE worker IS NOT NULL;

CREATE TABLE run_keys (
    owner  TEXT NOT NULL,
    key    TEXT NOT NULL,
    digest TEXT NOT NULL,
    run_id TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    PRIMARY KEY (owner, key)
) STRICT, WITHOUT ROWID;
CREATE INDEX run_keys_by_run ON run_keys (run_id);

CREATE TABLE events (
    id     INTEGER PRIMARY KEY AUTOINCREMENT,
    run_id TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    seq    INTEGER NOT NULL,
    type   TEXT NOT NULL,
    at     REAL NOT NULL,
    ends   TEXT,
    data   TEXT NOT NULL,
    UNIQUE (run_id, seq)
) STRICT;

-- Prompts, models and tool contracts as runs were given them, by content hash.
CREATE TABLE snapshots (hash TEXT PRIMARY KEY, body TEXT NOT NULL) STRICT;

CREATE TABLE turns (
    run     INTEGER NOT NULL REFERENCES runs (n) ON DELETE CASCADE,
    turn    INTEGER NOT NULL,
    setup   TEXT NOT NULL,  -- a snapshot's hash
    message TEXT NOT NULL,  -- the assistant message, whole
    PRIMARY KEY (run, turn)
) STRICT;

-- The reply that the model is streaming now.
CREATE TABLE drafts (run INTEGER PRIMARY KEY REFERENCES runs (n) ON DELETE CASCADE, text TEXT NOT NULL) STRICT;

-- Results that were cut for the model, whole.
CREATE TABLE results (
    run     INTEGER NOT NULL REFERENCES runs (n) ON DELETE CASCADE,
    call_id TEXT NOT NULL,
    content TEXT NOT NULL,
    PRIMARY KEY (run, call_id)
) STRICT;
CREATE INDEX results_by_call ON results (call_id);

-- Each stands for its conversation up to and including one turn of one run.
CREATE TABLE summaries (
    id              INTEGER PRIMARY KEY,
    conversation_id TEXT NOT NULL REFERENCES conversations (id) ON DELETE CASCADE,
    made_by         INTEGER NOT NULL,  -- the run that needed it
    run             INTEGER NOT NULL,
    turn            INTEGER NOT NULL,
    text            TEXT NOT NULL
) STRICT;
CREATE INDEX summaries_by_conversation ON summaries (conversation_id);

-- Calls on their way through the gate. A row goes when its call has a result or its run ends.
CREATE TABLE writes (
    id       INTEGER PRIMARY KEY,
    run_id   TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    call_id  TEXT NOT NULL,
    state    TEXT NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    plan     TEXT NOT NULL,
    UNIQUE (run_id, call_id)
) STRICT;

-- How many writes have left.
CREATE TABLE sent (n INTEGER NOT NULL) STRICT;
INSERT INTO sent VALUES (0);

CREATE TABLE approvals (
    n          INTEGER PRIMARY KEY,
    id         TEXT NOT NULL UNIQUE,
    run_id     TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    call_id    TEXT NOT NULL,
    kind       TEXT NOT NULL,
    state      TEXT NOT NULL,  -- pending, the decision, or why none was needed
    created_at REAL NOT NULL,
    expires_at REAL,           -- never, for a write in doubt
    decided_at REAL,
    votes      TEXT NOT NULL DEFAULT '[]',
    card       TEXT NOT NULL,
    user       TEXT            -- its run's, so that a caller's count reads only their own
) STRICT;
CREATE INDEX approvals_by_run ON approvals (run_id);
CREATE INDEX approvals_pending ON approvals (n) WHERE state = 'pending';
CREATE INDEX approvals_by_user ON approvals (user) WHERE state = 'pending';
CREATE INDEX approvals_expiring ON approvals (expires_at) WHERE state = 'pending';

-- Whoever gets the name next inherits no run, conversation or idempotency key. A name holds no space.
CREATE TRIGGER users_leave_their_work AFTER DELETE ON users BEGIN
    UPDATE runs SET user = user || ' (removed)', owner = owner || ' (removed)' WHERE user = old.name;
    UPDATE approvals SET user = user || ' (removed)' WHERE user = old.name AND state = 'pending';
    UPDATE conversations SET owner = owner || ' (removed)' WHERE owner = 'user:' || old.name;
    DELETE FROM run_keys WHERE owner = 'user:' || old.name;
END;
