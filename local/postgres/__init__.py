"""The adapters on PostgreSQL, which any number of servers can share."""
