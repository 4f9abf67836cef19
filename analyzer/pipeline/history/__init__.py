"""The kept history: the records of sessions, which stand in for logs that are gone."""
