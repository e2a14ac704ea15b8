"""The embedded backend: SQLite, files and an in-memory queue, in one data folder."""
