CREATE TABLE replays (
    n          INTEGER PRIMARY KEY AUTOINCREMENT,
    id         TEXT NOT NULL UNIQUE,
    skill_id   TEXT,           -- set where the cases are those of its EVAL.yaml
    label      TEXT NOT NULL,
    user       TEXT NOT NULL,
    state      TEXT NOT NULL,  -- one that is `running` for a dead worker was interrupted
    error      TEXT,
    worker     TEXT NOT NULL,
    total      INTEGER NOT NULL,
    created_at REAL NOT NULL,
    ended_at   REAL,
    request    TEXT NOT NULL,
    eval_yaml  TEXT
) STRICT;

-- The larger columns come last, so that a list never reads them.
CREATE TABLE replay_results (
    replay   INTEGER NOT NULL REFERENCES replays (n) ON DELETE CASCADE,
    position INTEGER NOT NULL,
    change   TEXT NOT NULL,
    summary  TEXT NOT NULL,
    timeline TEXT NOT NULL,
    failure  TEXT,  -- a package with the events of the failing trial
    UNIQUE (replay, position)
) STRICT;
CREATE INDEX replay_results_by_change ON replay_results (replay, change, position);
