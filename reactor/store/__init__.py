"""The state folder: one snapshot and the journal since, in SQLite."""
