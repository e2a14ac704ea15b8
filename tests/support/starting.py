from chalicelib.runs.engine.start import on_thread, start_run


async def submit(scope, spec, thread_id=None, idempotency=None):
    """Starts a run in the test's own process."""
    return await start_run(scope, lambda: on_thread(scope, spec, thread_id), idempotency)
