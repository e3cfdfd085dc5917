CREATE TABLE tools (
    name         TEXT PRIMARY KEY,
    connector_id TEXT NOT NULL,
    source       TEXT NOT NULL,
    present      INTEGER NOT NULL,  -- 0 once its connector stops listing it; its policy is kept for its return
    version      INTEGER NOT NULL,  -- the catalog version that last changed this row
    declared     TEXT NOT NULL,     -- what the connector's settings last said of it
    policy       TEXT NOT NULL,     -- what is in force: `declared`, people's edits, less what was dropped
    contract     TEXT NOT NULL
) STRICT;
CREATE INDEX tools_by_connector ON tools (connector_id);

CREATE TABLE catalog (version INTEGER NOT NULL) STRICT;
INSERT INTO catalog VALUES (0);
