import asyncio

import pytest

from chalicelib.platform import signals
from chalicelib.platform.signals import Signals


@pytest.fixture(autouse=True)
def slow_polls_never_come(monkeypatch):
    monkeypatch.setattr(signals, "LONGEST_POLL_SECONDS", 3600)


async def test_a_writer_in_another_process_is_polled_for():
    with Signals().listen("topic", poll_seconds=0) as listener:
        async with asyncio.timeout(60):
            await listener.wait()
            listener.found_news()
            await listener.wait()


async def test_a_writer_that_signals_is_waited_for_instead():
    hub = Signals()
    with hub.listen("topic", poll_seconds=0) as listener:
        hub.send("topic")
        await listener.wait()
        listener.found_news()

        waiting = asyncio.create_task(listener.wait())
        assert not (await asyncio.wait([waiting], timeout=0.05))[0]
        hub.send("topic")
        await waiting
