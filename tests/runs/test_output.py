"""outputSchema, through the real server."""

import pytest

from tests.support.server import ok, text_of
from tests.support.vendors import Call, Say

SCHEMA = {"type": "object", "properties": {"total": {"type": "integer"}}, "required": ["total"]}


def test_an_agents_schema_is_in_the_prompt_and_gives_a_value(embedded, model, marker):
    model.script(marker, Say(calls=[Call("calculator", {"expression": "6*7"})]), Say('```json\n{"total": 42}\n```'))
    agent_id = embedded.agent(outputSchema=SCHEMA, enabledTools={"calculator": True})
    done = embedded.ask(marker, agentId=agent_id)
    assert done["output"] == embedded.run(done["runId"])["output"] == {"total": 42}
    assert done["content"] == '{"total": 42}' and '"total"' in model.requests(marker)[0].system


@pytest.mark.parametrize("provider", ["openai-compatible", "openai", "anthropic"])
def test_the_model_is_told_what_to_repair(embedded, model, marker, provider):
    look = Say(calls=[Call("calculator", {"expression": "6*7"})])
    model.script(marker, look, Say("It is 42."), Say('{"total": "42"}'), Say('{"total": 42}'))
    events = embedded.stream(marker, outputSchema=SCHEMA, model=f"{provider}/any")
    assert events[-1]["output"] == {"total": 42} and text_of(events) == '{"total": 42}'
    _, first, second, third = model.requests(marker)
    assert first.tools and not second.tools
    assert "not valid JSON" in second.prompt and "total: '42' is not of type 'integer'" in third.prompt
    assert embedded.ask("next", threadId=events[0]["threadId"], model=f"{provider}/any")["content"] == "echo: next"


@pytest.mark.parametrize(("written", "schema"), [("{}", SCHEMA), ("1e999", {"type": "number"})])
def test_an_answer_that_never_fits_is_a_named_error(embedded, model, marker, written, schema):
    model.script(marker, Say(written))
    failed = ok(embedded.post_run(marker, outputSchema=schema, mode="sync"), 500)
    assert failed["code"] == "output_schema_mismatch" and len(model.requests(marker)) == 3


@pytest.mark.parametrize(
    ("fields", "status", "named"),
    [
        ({"outputSchema": {"type": "text"}}, 400, "outputSchema"),
        ({"outputSchema": {"$ref": "#"}}, 400, "outputSchema"),
        ({"callbackUrl": "ftp://127.0.0.1/x"}, 400, "callbackUrl"),
        ({"input": {"attachments": ["att_none"]}}, 404, "att_none"),
    ],
)
def test_a_run_with_a_bad_field_is_not_accepted(embedded, fields, status, named):
    assert named in ok(embedded.post_run("hello", **fields), status)["error"]
    assert ok(embedded.api.get("/runs"))["runs"] == []
