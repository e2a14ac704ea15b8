"""A plug-in that stops runs in states which otherwise last a moment. It is steered by files in the working folder."""

import asyncio
import time
from pathlib import Path

from chalicelib.tools import lifecycle


def plug_in(runtime):
    work_on_run, execute = runtime.jobs["run"], lifecycle.execute

    async def unless_held(runtime, delivery):
        run_id = delivery.job.subject
        if Path(f"hold-{run_id}").exists():  # noqa: ASYNC240
            return time.time() + 3600
        again_at = await work_on_run(runtime, delivery)
        Path(f"rested-{run_id}").touch()  # noqa: ASYNC240
        return again_at

    async def unless_frozen(tool, context, arguments):
        if "frozen" in str(arguments):
            await asyncio.Event().wait()
        return await execute(tool, context, arguments)

    runtime.jobs["run"], lifecycle.execute = unless_held, unless_frozen
