"""Plugs the parts together: tools, the programs that runs can execute, and the handlers of jobs."""

from importlib import import_module

from chalicelib.platform.errors import SkerryError
from chalicelib.platform.ports import Platform
from chalicelib.providers.local_model import LocalModel
from chalicelib.providers.models import Models
from chalicelib.runs.agent import run_agent
from chalicelib.runs.erasure import ERASE_JOB, finish_erasing
from chalicelib.runs.leases import Leases
from chalicelib.runs.records import RUN_JOB
from chalicelib.runs.runtime import Runtime
from chalicelib.runs.worker import work_on_run
from chalicelib.tools.builtin.calculator import CALCULATOR


def assemble(platform: Platform, local_model: LocalModel | None = None) -> Runtime:
    runtime = Runtime(platform, Models(platform, local_model), Leases(platform))
    runtime.jobs |= {RUN_JOB: work_on_run, ERASE_JOB: finish_erasing}
    runtime.programs["agent"] = run_agent
    runtime.tools.add(CALCULATOR)
    for name in platform.settings.plugins.replace(",", " ").split():
        try:
            plug_in = import_module(name).plug_in
        except (ImportError, AttributeError) as error:
            raise SkerryError(f"SKERRY_PLUGINS: {name} must be a module with plug_in(runtime): {error}") from error
        plug_in(runtime)
    return runtime


def on_aws() -> Runtime:
    from chalicelib.platform.aws.deployed import deployed_platform

    return assemble(deployed_platform())
