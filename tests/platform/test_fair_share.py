import asyncio

import pytest

from chalicelib.platform.fair_share import FairShare


class Workers:
    def __init__(self, share):
        self.share, self.started, self.tasks = share, [], {}

    async def start(self, *names):
        """A name's first letter is its profile."""

        async def work(name):
            async with self.share.place(name[0]):
                self.started.append(name)
                await asyncio.Event().wait()

        self.tasks |= {name: asyncio.create_task(work(name)) for name in names}
        await self.settle()

    async def stop(self, *names):
        for name in names:
            self.tasks.pop(name).cancel()
        await self.settle()

    async def settle(self):
        for _ in range(10):
            await asyncio.sleep(0)


@pytest.fixture
async def workers():
    workers = Workers(FairShare(2))
    yield workers
    await workers.stop(*workers.tasks)


async def test_a_profile_that_holds_nothing_starts_beside_one_that_fills_every_place(workers):
    await workers.start("a1", "a2", "a3", "a4", "b1", "b2")
    assert workers.started == ["a1", "a2", "b1"]


async def test_the_spare_places_are_bounded_too(workers):
    await workers.start("a1", "a2", "b1", "c1", "d1")
    assert workers.started == ["a1", "a2", "b1", "c1"]


async def test_a_free_place_goes_to_the_profile_that_holds_the_fewest(workers):
    await workers.start("a1", "a2", "a3", "b1", "c1", "d1")
    await workers.stop("a1")
    assert workers.started[4:] == ["d1"]


async def test_one_who_stops_waiting_takes_no_place(workers):
    await workers.start("a1", "a2", "a3", "a4")
    await workers.stop("a3", "a1")
    assert workers.started == ["a1", "a2", "a4"]
