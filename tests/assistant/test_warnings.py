import pytest

from tests.support.assistants import BILLING, REFUND, SALES, Visitor, message, new_assistant, post_assistant
from tests.support.server import ok

MISSING_MODEL = "openai-compatible/missing"
EMAIL = {"type": "send_email", "to": "a@example.test", "subject": "s", "body": "b"}
REPLYING = [{"type": "basic_reply"}]


def flow(**fields):
    return {"id": "late", "actions": [message("Sorry.")], **fields}


def alerts(client):
    return [(alert["type"], alert["count"]) for alert in ok(client.api.get("/alerts"))["alerts"]]


@pytest.mark.parametrize(
    ("settings", "block", "said"),
    [
        ({"systemPromt": "x"}, {}, "defaultSettings.systemPromt: there is no such field"),
        ({}, {"flows": [REFUND | {"keyword": ["x"]}]}, "Did you mean 'keywords'?"),
        ({}, {"defaultActions": [message("x") | {"label": "y"}]}, "assistant.defaultActions.0.label: "),
        ({"enabledTools": {"calculater": True, "calculator": True, "gone": False}}, {}, "'calculater'"),
        ({}, {"flows": [flow()]}, "'late' can never fire, because it has no keywords and no examples"),
        ({}, {"flows": [REFUND, flow(keywords=["Refund"])]}, "the earlier flow 'refund' has all of its keywords"),
        ({}, {"classifierModel": "embeddings", "flows": [flow(examples=["It is late"])]}, "no embedding model"),
        ({}, {"helpDesks": [SALES, BILLING]}, "assistant.helpDesks.1: no email will reach the desk 'billing'"),
        ({}, {"defaultActions": [EMAIL]}, "assistant.defaultActions.0: this action will fail"),
    ],
)
def test_a_likely_mistake_is_saved_with_a_warning(embedded, settings, block, said):
    [warning] = ok(post_assistant(embedded, settings, **block), 201)["warnings"]
    assert said in warning


def test_a_flow_that_a_language_model_can_pick_needs_no_keywords(embedded):
    assert ok(post_assistant(embedded, classifierModel=MISSING_MODEL, flows=[flow()]), 201)["warnings"] == []


def test_an_agent_that_is_saved_as_it_was_read_has_no_warning(embedded):
    address = f"/agents/{new_assistant(embedded, {'variables': {'any': 'name'}}, flows=[REFUND], helpDesks=[SALES])}"
    assert ok(embedded.api.patch(address, json=ok(embedded.api.get(address))["agent"]))["warnings"] == []


def test_a_patch_warns_of_a_misspelled_field(embedded):
    reply = embedded.api.patch(f"/agents/{new_assistant(embedded)}", json={"assistant": {"greting": "Hi"}})
    assert ok(reply)["warnings"] == [
        "assistant.greting: there is no such field, so it was ignored. Did you mean 'greeting'?"
    ]


@pytest.mark.parametrize(
    ("settings", "block", "kind"),
    [
        ({"model": MISSING_MODEL}, {"defaultActions": REPLYING}, "assistant_failed"),
        ({}, {"classifierModel": MISSING_MODEL, "flows": [REFUND]}, "assistant_failed"),
        ({}, {"dailyTokenBudget": 0, "defaultActions": REPLYING}, "assistant_out_of_budget"),
    ],
)
def test_the_owner_gets_one_alert_for_what_visitors_keep_meeting(embedded, settings, block, kind):
    visitor = Visitor(embedded, new_assistant(embedded, settings, public=True, **block))
    for _ in range(2):
        visitor.say("refund")
    assert alerts(embedded) == [(kind, 2)]


def test_the_owners_own_failed_run_raises_no_alert(embedded):
    agent = new_assistant(embedded, {"model": MISSING_MODEL}, defaultActions=REPLYING)
    ok(embedded.post_run("hello", agentId=agent, mode="sync"), 500)
    assert alerts(embedded) == []
