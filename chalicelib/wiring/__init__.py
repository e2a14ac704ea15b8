"""Makes a `Runtime`: first all that is built in, then the operator's plug-ins from SKERRY_PLUGINS."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor

from chalicelib.platform.ports import Platform
from chalicelib.providers.local_model import LocalModel
from chalicelib.providers.models import Models
from chalicelib.resources.credentials import adopt_variables
from chalicelib.runs.engine.leases import Leases
from chalicelib.runs.runtime import Runtime
from chalicelib.wiring import built_in
from chalicelib.wiring.plugins import load_plugins


def assemble(platform: Platform, local_model: LocalModel | None = None) -> Runtime:
    runtime = Runtime(platform, Models(platform, local_model), Leases(platform))
    built_in.plug_in(runtime)
    load_plugins(runtime)
    return runtime


def on_aws() -> Runtime:
    from chalicelib.platform.aws.deployed import deployed_platform
    from chalicelib.platform.aws.queue import SqsQueue
    from chalicelib.workers.small import RunsStartSmall, make_small

    platform = deployed_platform()
    if platform.settings.api_token or platform.settings.relay_secret:
        with ThreadPoolExecutor() as threads:  # this thread's event loop may be running
            threads.submit(asyncio.run, adopt_variables(platform)).result()
    if url := os.environ.get("SKERRY_SMALL_QUEUE_URL"):
        platform.queue = RunsStartSmall(SqsQueue(url), platform.queue)
    runtime = assemble(platform)
    if os.environ.get("SKERRY_SMALL_WORKER"):
        make_small(runtime)
    return runtime
