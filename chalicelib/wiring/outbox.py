"""The outbox, and runs' callbacks."""

from chalicelib.runs.callbacks import stage_callback
from chalicelib.runs.outbox import POST_JOB, deliver_post
from chalicelib.runs.runtime import Runtime


def plug_in(runtime: Runtime) -> None:
    runtime.jobs[POST_JOB] = deliver_post
    runtime.on_ending.append(stage_callback)
