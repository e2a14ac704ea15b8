"""A runtime in the test's own process, with the scripted model and a queue that the test delivers by hand."""

from contextlib import aclosing, asynccontextmanager
from dataclasses import replace

from chalicelib.platform.settings import Settings
from chalicelib.wiring import assemble
from tests.support.manual_queue import ManualQueue


@asynccontextmanager
async def scripted_runtime(platform, model, **changes):
    """`changes` replace more of the platform's parts."""
    settings = Settings(model="openai-compatible/scripted", embeddings="off", environ=model.environment())
    runtime = assemble(replace(platform, settings=settings, queue=ManualQueue(), **changes))
    async with aclosing(runtime.models), runtime.on_close:
        yield runtime
