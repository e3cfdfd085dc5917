"""SQLite: connections, the writer, migrations and the event log."""
