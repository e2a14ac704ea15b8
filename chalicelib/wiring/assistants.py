"""Assistants, their nightly job, and the tools for API catalogues."""

from functools import partial

from chalicelib.assistant.cases import DRIFT_JOB
from chalicelib.assistant.drift import replay_nightly
from chalicelib.assistant.embeddings import ExampleRouter
from chalicelib.assistant.flows import run_assistant
from chalicelib.assistant.handover import HANDOVER, alert_if_undelivered, run_handover
from chalicelib.assistant.report import erase_observations
from chalicelib.runs.runtime import Delivery, Runtime
from chalicelib.tools.catalogs.kept import DROP_REPLY_JOB, drop_reply
from chalicelib.tools.catalogs.tools import catalog_tools


async def _drop_reply(runtime: Runtime, delivery: Delivery) -> None:
    await drop_reply(runtime.platform, delivery.job.subject)


def plug_in(runtime: Runtime) -> None:
    runtime.programs["assistant"] = partial(run_assistant, ExampleRouter(runtime.knowledge.embedder))
    runtime.programs[HANDOVER] = run_handover
    runtime.jobs |= {DRIFT_JOB: replay_nightly, DROP_REPLY_JOB: _drop_reply}
    runtime.on_ending.append(alert_if_undelivered)
    runtime.on_erasure.append(erase_observations)
    for tool in catalog_tools():
        runtime.tools.add(tool)
