"""Where a run leaves the small worker of `workers/small.py`."""

from chalicelib.runs.engine.context import HandOver, RunContext

SMALL_HISTORY = 1_000_000
"""The characters of history that the small worker sends to a model."""


async def require_large_worker(context: RunContext) -> None:
    """Comes before work that may take much memory or CPU. What the run has done so far is stored first."""
    if context.runtime.is_small:
        await context.journal.flush()
        raise HandOver
