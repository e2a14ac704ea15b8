"""A user's token on OpenAI's routes."""

import openai
import pytest

from tests.support.openai_client import DRAW, openai_client, user
from tests.support.server import ok
from tests.support.users import signed_in
from tests.support.vendors import Call, Say


@pytest.fixture
def ada(embedded):
    with openai_client(signed_in(embedded, "ada")) as client:
        yield client


@pytest.fixture
def bob(embedded):
    with openai_client(signed_in(embedded, "bob")) as client:
        yield client


def test_a_users_response_is_theirs_to_read_and_cancel(ada, embedded):
    response = ada.responses.create(model="general", input="hi")
    assert embedded.run(response.run_id)["userId"] == "ada"
    assert ada.responses.retrieve(response.id) == ada.responses.cancel(response.id) == response


@pytest.mark.parametrize(
    "use",
    [
        lambda responses, theirs: responses.retrieve(theirs.id),
        lambda responses, theirs: responses.retrieve(theirs.id, stream=True),
        lambda responses, theirs: responses.cancel(theirs.id),
        lambda responses, theirs: responses.create(model="general", input="hi", previous_response_id=theirs.id),
        lambda responses, theirs: responses.create(model="general", input=[{"id": theirs.output[0].id}, user("hi")]),
    ],
    ids=["retrieve", "resume", "cancel", "continue", "refer"],
)
def test_another_users_response_is_not_found(ada, bob, use):
    with pytest.raises(openai.NotFoundError):
        use(bob.responses, ada.responses.create(model="general", input="secret"))


def test_another_users_result_does_not_reach_a_run(ada, bob, embedded, model, marker):
    model.script(marker, Say(calls=[Call("draw", {"shape": "circle"})]), Say("Done."))
    request = {"model": "general", "tools": [{"type": "function", "function": DRAW}]}
    first = ada.chat.completions.create(**request, messages=[user(marker)])
    said = first.choices[0].message
    result = {"role": "tool", "tool_call_id": said.tool_calls[0].id, "content": "drawn"}
    assert bob.chat.completions.create(**request, messages=[user(marker), said, result]).id != first.id
    assert embedded.run(first.id)["phase"] == "awaiting_client"
    assert ada.chat.completions.create(**request, messages=[user(marker), said, result]).id == first.id


def test_a_token_runs_only_its_agents(ada):
    with pytest.raises(openai.PermissionDeniedError, match="agentIds"):
        ada.responses.create(model="shopping", input="hi")


def test_a_users_instructions_stay_out_of_the_system_prompt(ada, model, marker):
    ada.responses.create(model="general", input=marker, instructions="Speak Spanish.")
    assert "Speak Spanish." not in model.requests(marker)[0].system


def test_a_user_answers_an_approval_where_the_agent_allows_it(embedded, model, marker):
    model.script(marker, Say(calls=[Call("risky")]), Say("Done."))
    agent = embedded.agent(enabledTools={"risky": True})
    ok(embedded.api.patch(f"/agents/{agent}", json={"userApprovals": True}))
    with openai_client(signed_in(embedded, "ada", agentIds=[agent])) as ada:
        first = ada.responses.create(model=agent, input=marker)
        answer = {"type": "mcp_approval_response", "approval_request_id": first.output[0].id, "approve": True}
        assert ada.responses.create(model=agent, input=[answer], previous_response_id=first.id).output_text == "Done."
