"""Agents as A2A servers, for the protocol's own Python client."""

import threading
from contextlib import AsyncExitStack, aclosing

import httpx
import pytest
from a2a import types
from a2a.client import ClientConfig, create_client
from a2a.client.errors import A2AClientError
from a2a.utils import errors
from google.protobuf.json_format import MessageToDict, ParseDict

from tests.support.asking import tool_results
from tests.support.plugin import lines
from tests.support.server import ok, unique
from tests.support.users import issue_token
from tests.support.vendors import Call, Fail, Say

INPUT_REQUIRED = types.TaskState.TASK_STATE_INPUT_REQUIRED
COMPLETED, CANCELED = types.TaskState.TASK_STATE_COMPLETED, types.TaskState.TASK_STATE_CANCELED


@pytest.fixture
async def connect():
    async def connect(server, agent="general", *, token=None, **config):
        headers = {"Authorization": f"Bearer {token}"} if token else dict(server.api.headers)
        http = await stack.enter_async_context(httpx.AsyncClient(headers=headers, timeout=120, trust_env=False))
        return await create_client(f"{server.url}/v1/a2a/{agent}", ClientConfig(httpx_client=http, **config))

    async with AsyncExitStack() as stack:
        yield connect


def request(part, **ids):
    message = {"messageId": unique(), "role": "ROLE_USER", "parts": [{"text": part} if isinstance(part, str) else part]}
    return ParseDict({"message": message | ids}, types.SendMessageRequest())


async def gather(responses):
    """The task as a client holds it after a stream."""
    task = types.Task()
    async for response in responses:
        if response.HasField("task"):
            task.CopyFrom(response.task)
        elif response.HasField("status_update"):
            task.status.CopyFrom(response.status_update.status)
        elif response.artifact_update.append:
            task.artifacts[0].parts.extend(response.artifact_update.artifact.parts)
        else:
            del task.artifacts[:]
            task.artifacts.append(response.artifact_update.artifact)
    return task


async def send(client, part, **ids):
    return await gather(client.send_message(request(part, **ids)))


def answer_of(task):
    assert task.status.state == COMPLETED, task
    return "".join(part.text for part in task.artifacts[0].parts)


both_ways = pytest.mark.parametrize("streaming", [True, False])


@both_ways
async def test_a_context_is_a_thread(embedded, connect, streaming):
    client = await connect(embedded, streaming=streaming)
    first = await send(client, "one")
    assert answer_of(await send(client, "two", contextId=first.context_id)) == "echo: two"
    assert [each["content"] for each in embedded.messages(first.context_id)] == ["one", "echo: one", "two", "echo: two"]


async def test_a_client_may_name_the_context(embedded, connect):
    client = await connect(embedded)
    tasks = [await send(client, text, contextId="mine") for text in ("one", "two")]
    assert (await client.get_task(types.GetTaskRequest(id=tasks[1].id))).context_id == "mine"
    assert len({embedded.run(task.id)["threadId"] for task in tasks}) == 1


async def test_a_message_sent_again_is_the_same_task(embedded, connect):
    client = await connect(embedded)
    first, again = [await send(client, "hi", messageId="m") for _ in range(2)]
    assert (again.id, answer_of(again)) == (first.id, "echo: hi")


@both_ways
async def test_the_artifact_is_the_answer_after_a_server_tool(embedded, connect, model, marker, streaming):
    model.script(marker, Say("Let me see.", calls=[Call("calculator", {"expression": "6*7"})]), Say("It is 42."))
    client = await connect(embedded, embedded.agent(enabledTools={"calculator": True}), streaming=streaming)
    assert answer_of(await send(client, marker)) == "It is 42."


async def test_structured_output_is_a_data_part(embedded, connect, model, marker):
    model.script(marker, Say('{"city": "Oslo"}'))
    task = await send(await connect(embedded, embedded.agent(outputSchema={"type": "object"})), marker)
    assert [MessageToDict(part) for part in task.artifacts[0].parts] == [{"data": {"city": "Oslo"}}]


async def test_a_file_is_attached(embedded, connect):
    task = await send(await connect(embedded), {"raw": "SGk=", "mediaType": "text/plain", "filename": "hi.txt"})
    [attachment] = embedded.messages(task.context_id)[0]["attachments"]
    assert ok(embedded.api.get(f"/attachments/{attachment}"))["attachment"]["fileName"] == "hi.txt"


@both_ways
@pytest.mark.parametrize(("said", "ran"), [("Allow", ["started", "done"]), ({"data": {"approved": False}}, [])])
async def test_an_approval_is_required_input(embedded, connect, model, marker, tmp_path, streaming, said, ran):
    model.script(marker, Say(calls=[Call("risky", {"ledger": str(tmp_path / "ledger")})]), Say("done"))
    client = await connect(embedded, embedded.agent(enabledTools={"risky": True}), streaming=streaming)
    task = await send(client, marker)
    assert task.status.state == INPUT_REQUIRED
    assert MessageToDict(task.status.message.parts[1])["data"]["approvals"][0]["name"] == "risky"
    with pytest.raises(errors.InvalidParamsError, match="allow"):
        await send(client, "perhaps", taskId=task.id)
    assert answer_of(await send(client, said, taskId=task.id)) == "done"
    assert lines(tmp_path / "ledger") == ran


@both_ways
async def test_an_answer_sent_again_does_not_allow_the_next_call(embedded, connect, model, marker, streaming):
    model.script(marker, Say(calls=[Call("risky")]), Say(calls=[Call("risky")]), Say("done"))
    client = await connect(embedded, embedded.agent(enabledTools={"risky": True}), streaming=streaming)
    task = await send(client, marker)
    for _ in range(2):
        assert (await send(client, "allow", taskId=task.id, messageId="yes")).status.state == INPUT_REQUIRED
    assert len(tool_results(embedded, task.context_id)) == 1


async def test_a_failed_run_is_a_failed_task_that_says_why(embedded, connect, model, marker):
    model.script(marker, Fail(400, "no good"))
    status = (await send(await connect(embedded), marker)).status
    assert status.state == types.TaskState.TASK_STATE_FAILED
    assert "no good" in status.message.parts[0].text


async def test_cancelling(embedded, connect, model, marker):
    model.script(marker, Say("one two", hold=(hold := threading.Event())))
    client = await connect(embedded, streaming=False, polling=True)
    task = await send(client, marker)
    for _ in range(2):
        assert (await client.cancel_task(types.CancelTaskRequest(id=task.id))).status.state == CANCELED
    hold.set()


async def test_an_ended_task_takes_no_cancel_message_or_subscriber(embedded, connect):
    client = await connect(embedded)
    task = await send(client, "hi")
    with pytest.raises(errors.TaskNotCancelableError):
        await client.cancel_task(types.CancelTaskRequest(id=task.id))
    with pytest.raises(errors.UnsupportedOperationError, match="contextId"):
        await send(client, "more", taskId=task.id)
    with pytest.raises(errors.UnsupportedOperationError):
        await gather(client.subscribe(types.SubscribeToTaskRequest(id=task.id)))


async def test_a_subscriber_gets_the_whole_answer_after_a_kill(own_server, connect, model, marker):
    first, second = threading.Event(), threading.Event()
    model.script(marker, Say("lost words", hold=first), Say("the whole answer", hold=second))
    server = own_server()
    client = await connect(server)
    async with aclosing(client.send_message(request(marker))) as responses:
        task = (await anext(responses)).task
        while not (await anext(responses)).HasField("artifact_update"):
            pass
        server.kill()
        with pytest.raises(A2AClientError):
            await gather(responses)
    first.set()
    server.start()

    async def released(responses):
        async for response in responses:
            second.set()
            yield response

    resumed = await gather(released(client.subscribe(types.SubscribeToTaskRequest(id=task.id))))
    assert answer_of(resumed) == "the whole answer"


async def test_a_users_token_reaches_only_their_tasks_and_agents(embedded, connect):
    hers = await send(await connect(embedded, token=issue_token(embedded, "ann")), "hi")
    assert embedded.run(hers.id)["userId"] == "ann"
    with pytest.raises(errors.TaskNotFoundError):
        await (await connect(embedded, token=issue_token(embedded, "bob"))).get_task(types.GetTaskRequest(id=hers.id))
    with pytest.raises(A2AClientError, match="403"):
        await connect(embedded, embedded.agent(), token=issue_token(embedded, "ann"))


def test_what_is_sent_has_no_field_that_the_protocol_lacks(embedded):
    ParseDict(ok(embedded.api.get("/a2a/general/.well-known/agent-card.json")), types.AgentCard())
    body = {"jsonrpc": "2.0", "id": 1, "method": "SendStreamingMessage", "params": MessageToDict(request("hi"))}
    with embedded.api.sse("/a2a/general/", method="POST", json=body, headers={"A2A-Version": "1.0"}) as frames:
        sent = [ParseDict(frame.json()["result"], types.StreamResponse()) for frame in frames]
    assert sent[0].HasField("task")
    assert sent[-2].artifact_update.last_chunk
    assert sent[-1].status_update.status.state == COMPLETED


@pytest.mark.parametrize(
    ("body", "version", "code"),
    [
        ("{", "1.0", -32700),
        ("[]", "1.0", -32600),
        ('{"jsonrpc": "2.0", "id": 1, "method": "Dance"}', "1.0", -32601),
        ('{"jsonrpc": "2.0", "id": 1, "method": "SendMessage"}', "1.0", -32602),
        ('{"jsonrpc": "2.0", "id": 1, "method": "CreateTaskPushNotificationConfig"}', "1.0", -32003),
        ('{"jsonrpc": "2.0", "id": 1, "method": "message/send"}', "", -32009),
    ],
)
def test_errors_have_the_protocols_codes(embedded, body, version, code):
    assert (
        ok(embedded.api.post("/a2a/general", content=body, headers={"A2A-Version": version}))["error"]["code"] == code
    )
