import asyncio

import pytest

from chalicelib.platform.format import FORMAT_KEY, UnknownFormat, ensure_format
from chalicelib.platform.table import Put


async def test_an_empty_store_is_stamped_once_however_many_start(table):
    await asyncio.gather(*(ensure_format(table) for _ in range(4)))
    stamp = await table.get(FORMAT_KEY)
    await ensure_format(table)
    assert stamp.value == b"1"
    assert await table.get(FORMAT_KEY) == stamp


async def test_a_newer_format_is_refused_and_left_alone(table):
    await table.transact(Put(FORMAT_KEY, b"2"))
    with pytest.raises(UnknownFormat, match=r"format 2.*Upgrade Skerry"):
        await ensure_format(table)
    assert (await table.get(FORMAT_KEY)).value == b"2"
