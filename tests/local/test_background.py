import asyncio

from chalicelib.platform.errors import StorageUnavailable
from chalicelib.wiring import assemble
from skerry.local.background import background


async def test_a_tick_that_meets_a_failing_store_is_put_off_and_is_no_fault(platform, caplog):
    ticked = asyncio.Event()

    async def duty(runtime, now):
        ticked.set()
        raise StorageUnavailable("The disk is full.")

    runtime = assemble(platform)
    runtime.on_tick.append(duty)
    async with background(runtime, asyncio.Event().wait):
        await ticked.wait()
    assert {(record.levelname, record.message) for record in caplog.records} == {
        ("WARNING", "Work is put off: The disk is full.")
    }
