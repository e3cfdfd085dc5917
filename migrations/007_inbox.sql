-- How much of each allowance was in use, and when.
CREATE TABLE rates (name TEXT PRIMARY KEY, used REAL NOT NULL, at REAL NOT NULL) STRICT, WITHOUT ROWID;

-- What makes a delivery a repeat. It outlives the run, so it has no foreign key and holds nothing of the payload.
CREATE TABLE inbox_marks (
    channel         TEXT NOT NULL,
    mark            BLOB NOT NULL,
    content         BLOB,  -- the body's digest, where the same mark with another body is a conflict
    at              REAL NOT NULL,
    delivery_id     TEXT NOT NULL,
    run_id          TEXT NOT NULL,
    conversation_id TEXT NOT NULL,
    PRIMARY KEY (channel, mark)
) STRICT, WITHOUT ROWID;

-- A ring for each channel and outcome: a new row takes the slot of the oldest.
CREATE TABLE deliveries (
    n       INTEGER PRIMARY KEY,
    channel TEXT NOT NULL,
    outcome TEXT NOT NULL,
    slot    INTEGER NOT NULL,
    at      REAL NOT NULL,
    event   TEXT NOT NULL,
    title   TEXT NOT NULL,
    reason  TEXT NOT NULL,
    id      TEXT,
    run_id  TEXT,
    count   INTEGER NOT NULL,
    UNIQUE (channel, outcome, slot)
) STRICT;
CREATE INDEX deliveries_by_outcome ON deliveries (channel, outcome);

-- Deliveries in a row that came just after an agent's write.
CREATE TABLE inbox_streaks (channel TEXT PRIMARY KEY, length INTEGER NOT NULL) STRICT, WITHOUT ROWID;

CREATE INDEX events_writing ON events (at) WHERE type = 'llm.tool_call' AND json_extract(data, '$.effect') = 'write';
