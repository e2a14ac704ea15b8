import pytest

from chalicelib.automation.workflow import workflow_spec
from chalicelib.platform.errors import StorageUnavailable
from chalicelib.platform.jobs import sweep
from chalicelib.resources.workflows import Graph
from chalicelib.runs.engine import erasure
from chalicelib.runs.engine.context import Finished
from chalicelib.runs.engine.index import get_run
from chalicelib.runs.engine.records import RunInput, RunSpec
from chalicelib.runs.engine.start import Idempotency
from tests.support.manual_queue import drain
from tests.support.receiver import Receiver
from tests.support.starting import submit

LONG_ANSWER = "word " * 10_000


async def answer_at_length(context):
    return Finished(LONG_ANSWER)


async def test_an_erased_workflow_leaves_no_long_answer_in_a_blob(runtime, scope, tmp_path):
    runtime.programs["agent"] = answer_at_length
    graph = Graph(nodes=[{"id": "a", "agentId": "general", "prompt": "go"}])
    with Receiver() as receiver:
        run = await submit(scope, workflow_spec(graph, callback_url=receiver.url))
        await drain(runtime)
    assert (await get_run(scope, run.run_id)).content == receiver.requests()[0].json()["run"]["content"] == LONG_ANSWER
    await erasure.erase_thread(runtime, scope, run.thread_id)
    assert list((tmp_path / "platform/blobs").iterdir()) == []


async def test_an_erasure_that_starts_again_spares_a_key_that_is_in_use_again(runtime, scope, monkeypatch):
    async def fail(*arguments):
        raise StorageUnavailable("gone")

    runtime.programs["test"] = answer_at_length
    spec, idempotency = RunSpec(program="test", input=RunInput(message="go")), Idempotency(["key"])
    first = await submit(scope, spec, idempotency=idempotency)
    with monkeypatch.context() as patch, pytest.raises(StorageUnavailable):
        patch.setattr(erasure, "erase", fail)
        await erasure.erase_thread(runtime, scope, first.thread_id)
    second = await submit(scope, spec, idempotency=idempotency)
    await sweep(runtime.platform, second.created_at.timestamp() + 60)
    await drain(runtime)
    assert (await submit(scope, spec, idempotency=idempotency)).run_id == second.run_id != first.run_id
