"""OpenAI's Agents SDK with an agent as its model, and the openai client through a crash."""

import threading
from concurrent.futures import ThreadPoolExecutor

import agents
import openai
import pydantic
import pytest

from tests.support.openai_client import DRAW, openai_client, user
from tests.support.plugin import lines
from tests.support.server import eventually, ok
from tests.support.users import issue_token
from tests.support.vendors import Call, Say

CIRCLE = Call("draw", {"shape": "circle"})
SKERRY = agents.HostedMCPTool({"type": "mcp", "server_label": "skerry"})

agents.set_tracing_disabled(True)


@agents.function_tool
def draw(shape: str) -> str:
    return f"a {shape}"


@pytest.fixture
def agent_id(embedded):
    agent_id = embedded.agent(enabledTools={"slow": True, "risky": True})
    ok(embedded.api.patch(f"/agents/{agent_id}", json={"userApprovals": True}))
    return agent_id


@pytest.fixture
async def client(embedded, agent_id):
    token = issue_token(embedded, "ada", agentIds=[agent_id])
    async with openai.AsyncOpenAI(base_url=f"{embedded.url}/v1/openai", api_key=token) as client:
        yield client


@pytest.fixture
def helper(client, agent_id):
    model = agents.OpenAIResponsesModel(agent_id, client)
    return agents.Agent(name="Helper", model=model, tools=[draw, SKERRY])


@pytest.fixture(params=["whole", "streamed"])
def run(request):
    async def streamed(agent, given, **options):
        result = agents.Runner.run_streamed(agent, given, **options)
        async for _ in result.stream_events():
            pass
        return result

    return agents.Runner.run if request.param == "whole" else streamed


def runs(server):
    return ok(server.api.get("/runs"))["runs"]


def only_thread(server):
    [thread_id] = {each["threadId"] for each in runs(server)}
    return [message["content"] for message in server.messages(thread_id)]


async def test_a_session_is_one_thread(run, helper, embedded):
    session = agents.SQLiteSession("chat")
    for text in ("one", "two", "three"):
        await run(helper, text, session=session)
    session.close()
    assert only_thread(embedded) == ["one", "echo: one", "two", "echo: two", "three", "echo: three"]


@pytest.mark.parametrize("by_id", [False, True])
async def test_tools_on_both_sides_make_one_run(run, helper, embedded, model, marker, tmp_path, by_id):
    own = Call("slow", {"ledger": str(tmp_path / "ledger")})
    model.script(marker, Say("First.", calls=[own, CIRCLE]), Say(calls=[CIRCLE]), Say("Done."))
    assert (await run(helper, marker, auto_previous_response_id=by_id)).final_output == "Done."
    assert [each["status"] for each in runs(embedded)] == ["completed"]
    assert only_thread(embedded).count("a circle") == 2
    assert lines(tmp_path / "ledger") == ["started", "done"]


@pytest.mark.parametrize(("verdict", "ledger"), [("approve", ["started", "done"]), ("reject", [])])
async def test_an_approval_is_an_interruption(run, helper, embedded, model, marker, tmp_path, verdict, ledger):
    model.script(marker, Say(calls=[Call("risky", {"ledger": str(tmp_path / "ledger")}), CIRCLE]), Say("Done."))
    result = await run(helper, marker)
    [asked], state = result.interruptions, result.to_state()
    getattr(state, verdict)(asked)
    result = await run(helper, state)
    assert (result.final_output, lines(tmp_path / "ledger")) == ("Done.", ledger)
    await run(helper, [*result.to_input_list(), user("Thanks.")])
    assert only_thread(embedded)[-3:] == ["Done.", "Thanks.", "echo: Thanks."]


async def test_a_handoff_goes_on_with_the_other_agents_tools(run, helper, embedded, model, marker):
    model.script(marker, Say(calls=[Call("transfer_to_helper")]), Say(calls=[CIRCLE]), Say("Done."))
    triage = helper.clone(name="Triage", instructions="Pass it on.", tools=[], handoffs=[helper])
    result = await run(triage, marker)
    assert (result.last_agent.name, result.final_output) == ("Helper", "Done.")
    assert "a circle" in only_thread(embedded)


async def test_an_output_type_is_filled(run, helper, model, marker):
    class City(pydantic.BaseModel):
        name: str

    model.script(marker, Say(calls=[CIRCLE]), Say('{"name": "Rome"}'))
    assert (await run(helper.clone(output_type=City), marker)).final_output == City(name="Rome")


async def test_its_chat_completions_model_calls_a_tool(run, helper, client, agent_id, embedded, model, marker):
    model.script(marker, Say(calls=[CIRCLE]), Say("Done."))
    chatting = helper.clone(model=agents.OpenAIChatCompletionsModel(agent_id, client), tools=[draw])
    assert (await run(chatting, marker)).final_output == "Done."
    assert only_thread(embedded) == [marker, "", "a circle", "Done."]


def test_a_stream_resumes_after_the_server_is_killed(own_server, model, marker, tmp_path):
    server, own = own_server(), Call("slow", {"ledger": str(tmp_path / "ledger")})
    model.script(marker, Say(calls=[own]), Say("Half of it", hold=(release := threading.Event())), Say("All of it."))
    with openai_client(server) as client:
        agent, events = server.agent(enabledTools={"slow": True}), []
        with client.responses.create(model=agent, input=marker, stream=True) as stream:
            while not events or events[-1].type != "response.output_text.delta":
                events.append(next(stream))
            server.kill()
        release.set()
        server.start()
        events += client.responses.retrieve(events[0].response.id, stream=True, starting_after=len(events) - 1)
    assert [event.sequence_number for event in events] == list(range(len(events)))
    assert events[-1].response.output_text == "All of it."
    assert lines(tmp_path / "ledger") == ["started", "done"]


def test_a_function_is_answered_after_the_server_is_killed(own_server, model, marker):
    server = own_server()
    model.script(marker, Say(calls=[CIRCLE]), Say("Done."))
    with openai_client(server) as client:
        first = client.responses.create(model="general", input=marker, tools=[{"type": "function", **DRAW}])
        server.kill()
        server.start()
        output = {"type": "function_call_output", "call_id": first.output[0].call_id, "output": "drawn"}
        second = client.responses.create(model="general", input=[user(marker), *first.output, output])
    assert (second.run_id, second.output_text) == (first.run_id, "Done.")


def test_a_retry_gets_the_answer_that_a_killed_server_could_not_send(own_server, model, marker):
    server = own_server()
    model.script(marker, Say("Half", hold=(release := threading.Event())), Say("All of it."))
    with openai_client(server, max_retries=0) as client, ThreadPoolExecutor() as pool:
        asking = pool.submit(client.responses.create, model="general", input=marker)
        eventually(lambda: model.requests(marker))
        server.kill()
        assert isinstance(asking.exception(), openai.APIConnectionError)
        release.set()
        first = server.start().finished(runs(server)[0]["runId"])
        again = client.responses.create(model="general", input=marker, extra_headers={"x-stainless-retry-count": "1"})
    assert (again.run_id, again.output_text) == (first["runId"], "All of it.")
