"""Runs as OpenTelemetry traces, at a receiver on loopback."""

import asyncio
import gzip
import json
import threading
import time
from dataclasses import replace
from types import SimpleNamespace

import pytest

from chalicelib.automation.workflow import workflow_spec
from chalicelib.platform.table import walk
from chalicelib.resources.agents import AGENTS
from chalicelib.resources.workflows import Graph
from chalicelib.runs.engine.ending import cancel_run
from chalicelib.runs.engine.erasure import erase_thread
from chalicelib.runs.engine.index import get_run
from chalicelib.runs.engine.records import RunInput, RunSpec, run_partition
from chalicelib.runs.engine.start import Submission, new_thread, start_run
from chalicelib.runs.traces import export
from chalicelib.workers.queue import deliver
from tests.support.asking import answer, pending
from tests.support.manual_queue import drain
from tests.support.otlp import PATH, outline, spans_in
from tests.support.receiver import Reply
from tests.support.scripted import scripted_runtime
from tests.support.server import eventually, ok, unique
from tests.support.vendors import Call, Fail, Say

TRACE, CALLER = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
SAMPLED, NOT_SAMPLED = f"00-{TRACE}-{CALLER}-01", f"00-{TRACE}-{CALLER}-00"
CONTENT = {"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "true"}
CHAT, GENERAL = "chat scripted", "invoke_agent general"


def test_a_run_that_was_killed_half_way_is_one_whole_trace(own_server, model, marker, receiver):
    server, task = own_server({"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url}), unique()
    calls = [Call("risky"), Call("sub_agent", {"agentId": "general", "message": task})]
    model.script(marker, *(Say(calls=[call]) for call in calls), Say("done"))
    cut_off = Say("never finished", hold=threading.Event())
    model.script(task, Say(calls=[Call("calculator", {"expression": "6*7"})]), cut_off, Say("42"))
    agent_id = server.agent(enabledTools={"risky": True, "sub_agent": True})
    body = {"agentId": agent_id, "input": {"message": marker}}
    run_id = ok(server.api.post("/runs", json=body, headers={"traceparent": SAMPLED}), 202)["runId"]
    ok(answer(server, run_id, pending(server, run_id)[0], "allow"))
    eventually(lambda: len(model.requests(task)) == 2)
    server.kill()
    server.start()
    run = server.finished(run_id)
    receiver.wait_for(PATH, 2)
    server.stop()

    spans = spans_in(receiver.requests(PATH))
    below = [GENERAL, [CHAT, "execute_tool calculator", CHAT]]
    steps = [CHAT, "approval risky", "execute_tool risky", CHAT, "execute_tool sub_agent", below, CHAT]
    assert outline(spans, CALLER) == [f"invoke_agent {agent_id}", steps]
    assert len({span.id for span in spans}) == len(spans) == 11
    assert {span.trace for span in spans} == {TRACE}
    by_id = {span.id: span for span in spans}
    for span in spans:
        parent = by_id.get(span.parent, span)
        assert parent.start <= span.start <= span.end <= parent.end, span
    assert (
        sum(span.attributes["gen_ai.usage.input_tokens"] for span in spans if span.name == CHAT)
        == (run["usage"]["inputTokens"])
    )


def test_another_protocols_route_joins_the_callers_trace(own_server, receiver):
    server = own_server({"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url})
    body = {"model": "general", "messages": [{"role": "user", "content": "hello"}]}
    ok(server.api.post("/openai/chat/completions", json=body, headers={"traceparent": SAMPLED, "tracestate": "a=7"}))
    spans = spans_in(receiver.wait_for(PATH))
    assert outline(spans, CALLER) == [GENERAL, [CHAT]]
    assert {span.state for span in spans} == {"a=7"}


def test_the_sdk_is_not_loaded_while_tracing_is_off(own_server):
    server = own_server({"PYTHONPROFILEIMPORTTIME": "1"})
    body = {"agentId": "general", "mode": "sync", "input": {"message": "hello"}}
    ok(server.api.post("/runs", json=body, headers={"traceparent": SAMPLED}))
    assert "chalicelib.platform.tracing" in server.log()
    assert "opentelemetry.sdk" not in server.log()


@pytest.fixture
async def runtime(platform, model, receiver):
    """Its variables are in its settings alone, as on AWS."""
    async with scripted_runtime(platform, model) as runtime:
        runtime.platform.settings.environ["OTEL_EXPORTER_OTLP_ENDPOINT"] = receiver.url
        yield runtime


@pytest.fixture
def environ(runtime):
    return runtime.platform.settings.environ


@pytest.fixture
def start(scope):
    async def start(message="hello", traceparent=None, spec=None, **options):
        spec = spec or RunSpec.for_agent(await AGENTS.get(scope, "general"), RunInput(message=message))

        async def prepare():
            return Submission(spec, new_thread(scope, spec), **options)

        return await start_run(replace(scope, trace_headers=traceparent and {"traceparent": traceparent}), prepare)

    return start


@pytest.fixture
def traced(runtime, start, receiver):
    """Gives the spans of a run."""

    async def traced(*given, **options):
        await start(*given, **options)
        await drain(runtime)
        return spans_in(receiver.requests())

    return traced


@pytest.fixture
async def ended(runtime, start):
    """A run whose spans have not been sent yet, and the wake-up of the job that sends them."""
    run = await start()
    await deliver(runtime, runtime.platform.queue.take())
    return SimpleNamespace(run=run, delivery=runtime.platform.queue.take())


async def try_export(runtime, ended, monkeypatch, after_seconds=0):
    monkeypatch.setattr(export, "time", SimpleNamespace(time=lambda: time.time() + after_seconds))
    return await runtime.jobs[export.EXPORT_JOB](runtime, ended.delivery)


async def test_a_model_call_is_described_by_the_conventions(traced, model, marker):
    chat = next(span for span in await traced(marker) if span.name == CHAT).attributes
    assert (chat["gen_ai.operation.name"], chat["gen_ai.provider.name"]) == ("chat", "openai-compatible")
    assert chat["gen_ai.usage.input_tokens"] == model.requests(marker)[0].input_tokens


async def test_a_workflows_nodes_are_under_its_span(traced):
    nodes = [{"id": name, "agentId": "general", "prompt": "hello"} for name in "ab"]
    spans = await traced(spec=workflow_spec(Graph(nodes=nodes)))
    assert outline(spans) == ["invoke_workflow", [GENERAL, [CHAT], GENERAL, [CHAT]]]
    assert len({span.trace for span in spans}) == 1


async def test_a_run_that_is_cancelled_in_the_queue_has_a_span(runtime, scope, start, receiver):
    await cancel_run(runtime, scope, (await start()).run_id)
    await drain(runtime)
    [span] = spans_in(receiver.requests())
    assert (span.attributes["skerry.run.status"], span.failed) == ("cancelled", False)


async def test_failures_are_marked_and_nothing_is_quoted(traced, model, marker, receiver):
    model.script(marker, Say(marker, calls=[Call("calculator", {"expression": marker})]), Fail(400, marker))
    failed = [span for span in await traced(marker) if span.failed and span.attributes["error.type"]]
    assert sorted(span.name for span in failed) == [CHAT, "execute_tool calculator", GENERAL]
    assert marker.encode() not in receiver.requests()[0].body


async def test_content_is_sent_when_it_is_asked_for(traced, environ, model, marker):
    environ |= CONTENT
    model.script(marker, Say(calls=[Call("calculator", {"expression": "6*7"})]), Say("It is 42."))
    *_, tool, chat = (span.attributes for span in sorted(await traced(marker), key=lambda span: span.start))
    assert json.loads(tool["gen_ai.tool.call.arguments"]) == {"expression": "6*7"}
    assert [each["role"] for each in json.loads(chat["gen_ai.input.messages"])] == ["user", "assistant", "tool"]
    assert json.loads(chat["gen_ai.output.messages"]) == [
        {"role": "assistant", "parts": [{"type": "text", "content": "It is 42."}], "finish_reason": "stop"}
    ]


async def test_an_anonymised_calls_span_has_what_the_model_read_and_wrote(traced, environ):
    environ |= CONTENT
    spans = await traced(spec=RunSpec(input=RunInput(message="To ada@example.org"), anonymize={}))
    [chat] = (span.attributes for span in spans if span.name == CHAT)
    assert '"To [EMAIL_1]"' in chat["gen_ai.input.messages"]
    assert '"echo: To [EMAIL_1]"' in chat["gen_ai.output.messages"]


async def test_a_secret_is_not_sent_even_if_the_message_holds_it(traced, environ, marker, receiver):
    environ |= CONTENT
    assert outline(await traced(marker, secrets={"token": marker})) == [GENERAL, [CHAT]]
    assert marker.encode() not in receiver.requests()[0].body


@pytest.mark.parametrize(
    ("variables", "traceparent"),
    [
        ({"OTEL_EXPORTER_OTLP_ENDPOINT": ""}, SAMPLED),
        ({"OTEL_SDK_DISABLED": "True"}, SAMPLED),
        ({"OTEL_TRACES_EXPORTER": "none"}, SAMPLED),
        ({"OTEL_TRACES_SAMPLER": "always_off"}, SAMPLED),
        ({"OTEL_TRACES_SAMPLER": "parentbased_traceidratio", "OTEL_TRACES_SAMPLER_ARG": "0"}, None),
        ({}, NOT_SAMPLED),
    ],
)
async def test_a_run_that_is_not_traced_stores_and_sends_nothing(
    runtime, scope, start, environ, variables, traceparent
):
    environ |= variables
    run = await start(traceparent=traceparent)
    await deliver(runtime, runtime.platform.queue.take())
    assert not runtime.platform.queue.bodies
    stored = [item.value async for item in walk(scope.table, run_partition(run.run_id))]
    assert not any(b'"trace"' in value for value in stored)


@pytest.mark.parametrize("traceparent", ["nonsense", f"00-{'0' * 32}-{CALLER}-01"])
async def test_a_traceparent_that_is_not_valid_begins_a_new_trace(traced, traceparent):
    assert outline(await traced(traceparent=traceparent)) == [GENERAL, [CHAT]]


async def test_a_wrong_variable_is_named_in_the_log_and_stops_no_run(traced, environ, caplog):
    environ["OTEL_EXPORTER_OTLP_PROTOCOL"] = "grpc"
    assert not await traced()
    assert "OTEL_EXPORTER_OTLP_PROTOCOL is wrong" in caplog.text


async def test_the_standard_variables_shape_the_request(runtime, start, environ, receiver):
    environ |= {
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{receiver.url}/in",
        "OTEL_EXPORTER_OTLP_HEADERS": "authorization=wrong",
        "OTEL_EXPORTER_OTLP_TRACES_HEADERS": "Authorization=Basic%20abc",
        "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip",
        "OTEL_SERVICE_NAME": "agents",
        "OTEL_RESOURCE_ATTRIBUTES": "service.name=other,team=Help%20desk",
    }
    await start()
    await drain(runtime)
    [request] = receiver.requests("/in")
    assert request.headers["authorization"] == "Basic abc"
    resource = spans_in([replace(request, body=gzip.decompress(request.body))])[0].resource
    assert (resource["service.name"], resource["team"]) == ("agents", "Help desk")


async def test_a_slow_receiver_holds_up_no_run_and_gets_no_span_twice(runtime, scope, start, ended, receiver):
    receiver.script(PATH, Reply(hold=(release := threading.Event())))
    sending = asyncio.create_task(deliver(runtime, ended.delivery))
    await asyncio.to_thread(receiver.wait_for, PATH)
    await deliver(runtime, replace(ended.delivery))
    later = await start()
    await deliver(runtime, runtime.platform.queue.take())
    assert (await get_run(scope, later.run_id)).status == "completed"
    release.set()
    await sending
    await deliver(runtime, replace(ended.delivery))
    assert len(receiver.requests()) == 1


async def test_a_receiver_that_failed_is_left_alone_and_then_gets_the_spans(runtime, ended, receiver, monkeypatch):
    receiver.script(PATH, Reply(500), Reply())
    assert await try_export(runtime, ended, monkeypatch)
    assert await try_export(runtime, ended, monkeypatch)
    assert len(receiver.requests()) == 1
    assert await try_export(runtime, ended, monkeypatch, export.PAUSE_SECONDS) is None
    assert outline(spans_in(receiver.requests()[1:])) == [GENERAL, [CHAT]]


async def test_spans_are_given_up_after_an_hour(runtime, ended, receiver, monkeypatch, caplog):
    receiver.script(PATH, Reply(500))
    assert await try_export(runtime, ended, monkeypatch, 3600) is None
    assert f"{ended.run.run_id} are given up" in caplog.text


async def test_an_erased_run_sends_nothing(runtime, scope, ended, receiver):
    await erase_thread(runtime, scope, ended.run.thread_id)
    await deliver(runtime, ended.delivery)
    assert not receiver.requests()
