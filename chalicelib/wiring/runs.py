"""Runs and the agent program."""

from functools import partial

from chalicelib.runs.agent import run_agent
from chalicelib.runs.children import CANCEL_CHILDREN_JOB, cancel_children, erase_children, tell_family
from chalicelib.runs.erasure import ERASE_JOB, finish_erasing
from chalicelib.runs.records import RUN_JOB
from chalicelib.runs.runtime import Runtime
from chalicelib.runs.worker import work_on_run


def plug_in(runtime: Runtime) -> None:
    runtime.jobs |= {RUN_JOB: work_on_run, ERASE_JOB: finish_erasing, CANCEL_CHILDREN_JOB: cancel_children}
    runtime.programs["agent"] = run_agent
    runtime.on_ending.append(tell_family)
    runtime.on_erasure.append(partial(erase_children, runtime))
