-- Uploaded skills. Those of the configured folder are not stored.
CREATE TABLE skills (
    id         TEXT PRIMARY KEY,
    changed_at REAL NOT NULL,
    changed_by TEXT NOT NULL,
    markdown   TEXT NOT NULL,
    eval_yaml  TEXT
) STRICT;

-- Raised with every change, which is how the other workers learn of it.
CREATE TABLE skills_version (version INTEGER NOT NULL) STRICT;
INSERT INTO skills_version VALUES (0);
