CREATE TABLE tickets (
  id INTEGER PRIMARY KEY,
  title TEXT NOT NULL,
  description TEXT NOT NULL,
  status TEXT NOT NULL DEFAULT 'open',
  priority TEXT NOT NULL,
  updated_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ')),
  version INTEGER NOT NULL DEFAULT 1
) STRICT;

-- The first answer to each Idempotency-Key.
CREATE TABLE answers (key TEXT PRIMARY KEY, request TEXT NOT NULL, ticket TEXT NOT NULL) STRICT;

CREATE TABLE requests (
  id INTEGER PRIMARY KEY,
  method TEXT NOT NULL,
  path TEXT NOT NULL,
  body TEXT NOT NULL,
  idempotency_key TEXT,
  if_match TEXT,
  status INTEGER NOT NULL
) STRICT;

INSERT INTO tickets (title, description, status, priority) VALUES
  ('Disk filling up on db-1',
   '/var/lib/postgresql grows by about 2% a day. The WAL archive is the likely cause.', 'open', 'high'),
  ('Checkout API latency above 2 s',
   'The 95th percentile has risen at peak hours since the last release. No errors so far.', 'open', 'high'),
  ('Printer on the third floor is offline',
   'It dropped off the network after the switch was replaced, and probably needs a new address.', 'open', 'low'),
  ('TLS certificate for shop.example.com expires soon',
   'Automatic renewal fails at the DNS challenge.', 'open', 'normal'),
  ('Nightly backup job failed on files-2',
   'The upload stopped on a full quota. The quota is raised; the next run should confirm it.',
   'in_progress', 'normal'),
  ('VPN drops every hour for remote staff',
   'Sessions end at rekey time. Only the older client is affected.', 'open', 'normal'),
  ('Password reset emails arrive late',
   'The mail queue held messages for up to 20 minutes on Monday morning.', 'open', 'normal'),
  ('Search index out of date',
   'The indexer had stalled on one malformed record. It was removed and the index rebuilt.', 'closed', 'low');
