import json
import re

import pytest
from playwright.sync_api import expect

from tests.support.assistants import CLASSIFIER, IDENTITY_SECRET, SHOP, Visitor, answers, new_assistant, signed
from tests.support.browser import console
from tests.support.console import confirm, expect_problem, field, fill, go, portrait, press, row, save, submit, tab
from tests.support.knowledge import new_base
from tests.support.server import ok, unique


@pytest.fixture
def stored(embedded):
    return lambda agent_id: ok(embedded.api.get(f"/agents/{agent_id}"))["agent"]


def entry(place, name):
    return place.get_by_role("group", name=name, exact=True)


def test_an_agent_is_made_corrected_and_emptied_again(page, embedded, stored):
    base = new_base(embedded, "Handbook")
    go(page, "agents")
    press(page, "New agent")
    submit(page, {"Name": "Café guide"}, "Create")
    fill(page, {"System prompt": "Answer in {{language}}.", "Model": "openai/gpt-4.1", "Temperature": "3"})
    fill(page, {"Output schema": "{broken"})
    page.get_by_role("checkbox", name="Summarise long threads").check()
    page.get_by_role("checkbox", name="Remember each user").check()
    press(page, "Add variable")
    fill(page, {"Name of variable 1": "language", "Value of variable 1": "Italian"})
    tab(page, "Tools and knowledge")
    field(page, "Handbook").check()
    page.get_by_role("checkbox", name="Calculator").check()
    portrait(page, "agent-tools")

    press(page, "Save")
    expect_problem(field(page, "Output schema"), re.compile("not JSON"))
    fill(page, {"Output schema": ""})
    press(page, "Save")
    expect_problem(field(page, "Temperature"), re.compile("Enter 2 or less"))
    portrait(page, "agent-problem")
    fill(page, {"Temperature": "0.5"})
    expect(page.get_by_role("alert")).to_have_count(0)
    save(page)
    assert stored("cafe-guide")["defaultSettings"] == {
        "systemPrompt": "Answer in {{language}}.",
        "model": "openai/gpt-4.1",
        "temperature": 0.5,
        "summarize": True,
        "memory": True,
        "variables": {"language": "Italian"},
        "enabledTools": {"calculator": True},
        "knowledgeBaseIds": [base],
    }

    ok(embedded.api.patch("/agents/cafe-guide", json={"defaultSettings": {"maxSteps": 7}}))
    fill(page, {"System prompt": "", "Model": "", "Temperature": ""})
    page.get_by_role("checkbox", name="Summarise long threads").uncheck()
    page.get_by_role("checkbox", name="Remember each user").uncheck()
    press(page, "Remove variable 1")
    tab(page, "Tools and knowledge")
    field(page, "Handbook").uncheck()
    page.get_by_role("checkbox", name="Calculator").uncheck()
    confirm_leaving = page.get_by_role("dialog", name="Leave without saving?")
    page.get_by_role("link", name="Try it").click()
    press(confirm_leaving, "Keep editing")
    save(page)
    emptied = {"systemPrompt": "", "enabledTools": {}, "maxSteps": 7, "summarize": False, "memory": False}
    assert stored("cafe-guide")["defaultSettings"] == emptied
    page.get_by_role("link", name="Try it").click()
    expect(page).to_have_url(re.compile("#/chat/new/cafe-guide$"))


def test_an_assistant_built_in_forms_answers_a_visitor(page, embedded, stored):
    agent = unique("shop")
    go(page, "agents")
    press(page, "New agent")
    page.get_by_role("checkbox", name="Support assistant").check()
    submit(page, {"Name": "Shop help", "Id": agent}, "Create")

    tab(page, "Flows")
    press(page, "Add flow")
    flow = entry(page, "flow 1")
    fill(flow, {"Name": "Refunds", "Id": "refund", "Keywords": "refund\nmoney back"})
    press(flow, "Say a message")
    fill(flow, {"Text": "Second."})
    press(flow, "Add action")
    fill(flow, {"Text": "First."})
    press(flow, "Move action 2 up")
    press(flow, "Add action")
    fill(flow, {"Action": "Offer a help desk"})
    tab(page, "FAQs")
    press(page, "Add FAQ")
    fill(page, {"Question": "When are you open?", "Id": "hours", "Answer": "From nine."})
    portrait(page, "assistant-faqs")
    press(page, "Save")
    expect_problem(field(page, "Help desk"), re.compile("has no help desk"))
    portrait(page, "assistant-flows")

    tab(page, "Help desks")
    press(page, "Add help desk")
    fill(page, {"Name": "Orders", "Id": "orders"})
    press(page, "Email")
    fill(page, {"Email address": "orders@example.test"})
    portrait(page, "assistant-desks")
    tab(page, "Routing")
    fill(page, {"Mode": "Off", "FAQ": "0.9"})
    portrait(page, "assistant-routing")
    tab(page, "Public access")
    page.get_by_role("checkbox", name="Anyone may chat").check()
    fill(page, {"Sites that may embed it": "https://example.test", "Identity secret": IDENTITY_SECRET})
    save(page)
    fill(page, {"Greeting": "Hello!"})
    save(page)
    portrait(page, "assistant-public")

    script = re.fullmatch(r'<script src="(.+)" async></script>', entry(page, "Embed line").locator("code").inner_text())
    assert page.request.get(script[1]).ok
    assert page.request.get(page.get_by_role("link", name="Open the chat page").get_attribute("href")).ok
    assert stored(agent)["assistant"]["thresholds"]["faq"] == 0.9
    visitor = Visitor(embedded, agent, identity=signed("ada"))
    answer = visitor.say("I want my money back")
    assert answer["content"].startswith("First.\n\nSecond.")
    assert answer["escalation"]["channels"][0]["helpDeskName"] == "Orders"
    assert visitor.say("When are you open?")["content"] == "From nine."


def test_the_second_of_two_editors_of_a_list_is_told_and_overwrites_nothing(page, embedded, stored):
    hours = {"id": "hours", "question": "When are you open?", "answer": "From nine."}
    agent = new_assistant(embedded, faqs=[hours])
    go(page, f"agents/{agent}/faqs")
    press(page, "Add FAQ")
    fill(entry(page, "FAQ 2"), {"Question": "Where are you?", "Id": "place", "Answer": "At the quay."})
    ok(embedded.api.patch(f"/agents/{agent}", json={"assistant": {"faqs": [hours | {"answer": "From ten."}]}}))
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("Check the marked fields")
    expect(page.get_by_text("Someone else has changed this")).to_be_visible()
    expect(entry(page, "FAQ 2")).to_contain_text("At the quay.")
    assert [faq["answer"] for faq in stored(agent)["assistant"]["faqs"]] == ["From ten."]


def test_a_null_that_an_edit_would_drop_from_a_schema_is_refused(page, embedded, stored):
    kept = {"properties": {"a": {"const": None}}}
    agent = embedded.agent(outputSchema=kept)
    go(page, f"agents/{agent}")
    fill(page, {"Output schema": json.dumps({"properties": kept["properties"] | {"b": {"const": None}}})})
    press(page, "Save")
    expect_problem(field(page, "Output schema"), re.compile("cannot store null"))
    mended = {"properties": kept["properties"] | {"b": {"enum": [None]}}}
    fill(page, {"Output schema": json.dumps(mended)})
    save(page)
    assert stored(agent)["defaultSettings"]["outputSchema"] == mended


def test_a_view_opened_while_the_server_was_away_can_be_tried_again(page):
    expect(page.get_by_role("heading", name="New chat")).to_be_visible()
    page.route("**/views/agents.js", lambda route: route.abort(), times=1)
    go(page, "agents")
    press(page, "Try again")
    expect(row(page, "Built in")).to_have_count(3)


def test_the_embed_line_names_the_public_address(browser, own_server):
    server = own_server({"SKERRY_PUBLIC_URL": "https://help.example.test"})
    agent = new_assistant(server, public=True)
    with console(browser, server) as page:
        go(page, f"agents/{agent}/public")
        expect(entry(page, "Embed line")).to_contain_text(f"https://help.example.test/v1/public/{agent}/embed.js")


def test_an_api_is_imported_and_called_from_a_flow(page, embedded, stored):
    agent = new_assistant(embedded, **SHOP)
    operations = {"/orders": {"get": {"summary": "List orders"}}}
    document = {"openapi": "3.0.0", "info": {"title": "Shop"}, "servers": [{"url": embedded.url}], "paths": operations}
    go(page, f"agents/{agent}/apis")
    press(page, "Import OpenAPI")
    submit(page, {"OpenAPI document": json.dumps(document)}, "Import")
    press(page, "shop 1 endpoint")
    press(page, "GET /orders List orders")
    field(page, "The model may call it for visitors").check()
    portrait(page, "assistant-apis")
    tab(page, "Flows")
    press(page, "Add action")
    fill(page, {"Action": "Call an API", "API": "shop", "Path": "/orders"})
    save(page)
    assistant = stored(agent)["assistant"]
    assert assistant["apiCatalogs"][0]["endpoints"][0]["public"]
    assert assistant["apiCatalogs"][0]["approval"] == "ask_writes"
    assert assistant["defaultActions"][1] == {
        "type": "api_request",
        "catalogId": "shop",
        "method": "GET",
        "path": "/orders",
    }


def test_the_preflight_report_and_a_drift_that_becomes_an_alert(page, embedded, model, marker):
    agent = new_assistant(embedded, {"model": CLASSIFIER}, **SHOP, preflight="shadow")
    model.script(marker, answers(flow=("refund", 0.92)))
    embedded.ask(f"refund {marker}", agentId=agent)
    embedded.ask(f"hello {marker}", agentId=agent)
    go(page, f"agents/{agent}/preflight")
    expect(row(page, "Current").get_by_role("cell")).to_have_text(["0.80 Current", "2", "100%", "50%"])
    portrait(page, "assistant-preflight")

    press(page, "Edit messages")
    press(page, "Add message")
    submit(page, {"Message": marker, "Expected": "FAQ: When are you open?"})
    press(page, "Replay now")
    expect(page.get_by_text("1 message replayed: 2 changes, 0 failed.")).to_be_visible()
    go(page, "alerts")
    expect(page.get_by_role("article", name="Preflight drift")).to_contain_text(marker)
    portrait(page, "alerts")
    press(page, "Dismiss")
    expect(page.get_by_text("Nothing needs you")).to_be_visible()
    assert ok(embedded.api.get("/alerts"))["alerts"] == []


def test_a_built_in_agent_is_copied_exported_deleted_and_imported(page, stored, tmp_path):
    go(page, "agents/general")
    expect(field(page, "System prompt")).to_be_disabled()
    press(page, "Copy")
    submit(page, {"Name": "Mine"}, "Create")
    expect(page.get_by_role("heading", name="Mine")).to_be_visible()
    with page.expect_download() as download:
        confirm(page, "Export", "Export")
    download.value.save_as(package := tmp_path / download.value.suggested_filename)
    confirm(page, "Delete Mine")
    expect(row(page, "Built in")).to_have_count(3)
    expect(row(page, "Mine")).to_have_count(0)

    with page.expect_file_chooser() as chooser:
        press(page, "Import")
    chooser.value.set_files(package)
    submit(page, {}, "Import")
    page.get_by_role("main").get_by_role("link", name="Agents").click()
    expect(page.locator("tr", has_text="Mine")).to_be_visible()
    portrait(page, "agents")
    assert stored("mine")["defaultSettings"] == stored("general")["defaultSettings"]
