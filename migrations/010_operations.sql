-- Sums over the event log. They outlive the runs that they count.
CREATE TABLE tallies (
    span  INTEGER NOT NULL,  -- an hour or a day, in seconds; 0 for all time
    start INTEGER NOT NULL,
    name  TEXT NOT NULL,
    agent TEXT NOT NULL,     -- empty, except in some sums for all time
    label TEXT NOT NULL,
    value REAL NOT NULL,
    PRIMARY KEY (span, start, name, agent, label)
) STRICT, WITHOUT ROWID;

-- The last event that they include.
CREATE TABLE tallied (event INTEGER NOT NULL) STRICT;
INSERT INTO tallied VALUES (0);

-- Written to find out whether the database can be written.
CREATE TABLE probe (at REAL NOT NULL) STRICT;
INSERT INTO probe VALUES (0);
