"""Counts what a piece of work reads, which is its cost on any machine."""

from unittest.mock import patch


async def rows_read(table, work):
    """A read that finds nothing counts as one row."""
    counts, get, query = [], table.get, table.query

    async def counted_get(key):
        counts.append(1)
        return await get(key)

    async def counted_query(partition, **options):
        counts.append(len(items := await query(partition, **options)) or 1)
        return items

    with patch.object(table, "get", counted_get), patch.object(table, "query", counted_query):
        await work
    return sum(counts)
