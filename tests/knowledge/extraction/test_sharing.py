"""Profiles share the processes that read files."""

import asyncio

from chalicelib.knowledge.extraction import files


async def test_one_profiles_slow_files_do_not_hold_up_anothers(monkeypatch):
    started = []

    async def never_finish(module, sent):
        started.append(sent.partition(b"\n")[2])
        await asyncio.Event().wait()

    monkeypatch.setattr(files, "_run_child", never_finish)
    profiles = ["busy"] * 16 + ["other"]
    readers = [asyncio.create_task(files.read_in_subprocess(name.encode(), {}, name)) for name in profiles]
    for _ in range(10):  # turns of the loop, in which every reader that has a place starts
        await asyncio.sleep(0)
    for reader in readers:
        reader.cancel()
    await asyncio.wait(readers)

    assert started == [b"busy"] * files.AT_ONCE + [b"other"]
