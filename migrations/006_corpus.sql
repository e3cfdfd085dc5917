-- What lists and rates need. A case outlives its run, so `run_id` is no foreign key.
CREATE TABLE cases (
    n          INTEGER PRIMARY KEY AUTOINCREMENT,
    id         TEXT NOT NULL UNIQUE,
    run_id     TEXT,
    agent_id   TEXT,
    title      TEXT NOT NULL,
    protocol   TEXT,
    created_at REAL NOT NULL,
    version    INTEGER NOT NULL DEFAULT 0,  -- grows with each change of what is scored
    rules      TEXT NOT NULL,               -- a digest of the rules that gave the next three
    outcome    TEXT NOT NULL,
    passed     INTEGER,                     -- NULL without a verdict
    codes      TEXT NOT NULL,               -- separated by spaces
    ought      INTEGER,                     -- whether it ought to pass, in a person's judgement
    judged_by  TEXT,
    judged_at  REAL,
    judgement  TEXT
) STRICT;
CREATE INDEX cases_by_run ON cases (run_id);
CREATE INDEX cases_by_rules ON cases (rules);
CREATE INDEX cases_by_outcome ON cases (outcome);
CREATE INDEX cases_counted ON cases (outcome, codes, passed, ought);
CREATE INDEX cases_disputed ON cases (n) WHERE passed != ought;

-- The largest column comes last, so that scoring never reads it.
CREATE TABLE case_contents (
    n              INTEGER PRIMARY KEY REFERENCES cases (n) ON DELETE CASCADE,
    fields         TEXT NOT NULL,
    events         TEXT NOT NULL,
    input_snapshot TEXT NOT NULL
) STRICT;

-- For sampling by a rare event. The events of every run stay out of it, and so cost no more to write.
CREATE INDEX events_rare ON events (type, run_id)
    WHERE type NOT IN ('run.started', 'llm.usage', 'llm.tool_call', 'tool.result', 'llm.message');
