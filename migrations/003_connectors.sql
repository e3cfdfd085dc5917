CREATE TABLE connectors (
    id         TEXT PRIMARY KEY,
    revision   TEXT NOT NULL,  -- changes when workers must make a new invoker
    shape      TEXT NOT NULL,
    terms      TEXT NOT NULL,
    listing    TEXT NOT NULL,  -- empty until its tools have been listed under these settings
    audience   TEXT NOT NULL,  -- the origins that credentials go to
    problem    TEXT,           -- why the last listing failed
    changed_at REAL NOT NULL,
    sealed     TEXT,           -- the encrypted settings; NULL if the configuration file declares them
    facts      TEXT NOT NULL
) STRICT;

CREATE TABLE connector_uploads (
    connector_id TEXT PRIMARY KEY REFERENCES connectors (id) ON DELETE CASCADE,
    sealed       TEXT NOT NULL  -- a Postman collection often holds secrets
) STRICT;

CREATE TABLE accounts (
    user         TEXT NOT NULL REFERENCES users (name) ON DELETE CASCADE,
    connector_id TEXT NOT NULL REFERENCES connectors (id) ON DELETE CASCADE,
    audience     TEXT NOT NULL,
    credential   TEXT NOT NULL,  -- encrypted
    connected_at REAL NOT NULL,
    PRIMARY KEY (user, connector_id)
) STRICT;
CREATE INDEX accounts_by_connector ON accounts (connector_id);
