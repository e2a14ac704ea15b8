"""What a connection to a real PostgreSQL is set to."""

from contextlib import closing

from skerry.local.postgres.database import Database


async def test_a_connection_starts_with_only_what_pgbouncer_accepts_and_sets_the_rest_later(postgres):
    with closing(Database(postgres.new_database()["SKERRY_DATABASE_URL"], 1)) as database:
        for _ in range(2):  # the second time, the connection has been back in its pool
            rows = await database.fetch("SELECT name, source FROM pg_settings WHERE source IN ('client', 'session')")
            assert {name for name, source in rows if source == "client"} == {"application_name", "client_encoding"}
            assert {"default_transaction_isolation", "enable_seqscan"} <= {name for name, _ in rows}
