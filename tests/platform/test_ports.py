"""The contracts of blobs and the queue, on files and memory and on S3 and SQS."""

import asyncio

import pytest


async def test_a_blob_can_be_stored_replaced_and_deleted(blobs):
    assert await blobs.get("a/b") is None
    for data in (bytes(range(256)) * 5000, b""):
        await blobs.put("a/b", data)
        assert await blobs.get("a/b") == data
    await blobs.delete("a/b")
    await blobs.delete("a/b")
    assert await blobs.get("a/b") is None


async def test_keys_that_a_file_system_would_confuse_stay_apart(blobs):
    keys = ["a", "A", "a/b", "a//b", "a/../b", "b", "../b", "a b?c#d%20", "日本", "x" * 1024]
    for key in keys:
        await blobs.put(key, key.encode())
    assert [(await blobs.get(key)).decode() for key in keys] == keys


@pytest.mark.parametrize("key", ["", "x" * 1025, "\ud800"], ids=["empty", "long", "surrogate"])
async def test_an_impossible_blob_key_cannot_be_written_and_finds_nothing(blobs, key):
    with pytest.raises(ValueError, match="1024 bytes"):
        await blobs.put(key, b"")
    await blobs.delete(key)
    assert await blobs.get(key) is None


async def test_a_reader_sees_a_whole_blob_while_it_is_replaced(blobs):
    versions = [bytes([n]) * 200_000 for n in range(6)]
    await blobs.put("k", versions[0])
    results = await asyncio.gather(*(call for data in versions for call in (blobs.put("k", data), blobs.get("k"))))
    assert all(data in versions for data in results[1::2])


async def test_messages_arrive_from_any_thread(stores):
    await stores.queue.send("here")
    await asyncio.to_thread(asyncio.run, stores.queue.send("élsewhere"))
    received = []
    while len(received) < 2:
        received += await stores.receive()
    assert sorted(received) == ["here", "élsewhere"]


async def test_a_cancelled_receive_loses_no_message(stores):
    waiting = asyncio.create_task(stores.receive())
    await asyncio.sleep(0)
    waiting.cancel()
    await asyncio.sleep(0)
    assert waiting.cancelled()
    await stores.queue.send("later")
    assert await stores.receive() == ["later"]
