import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import console
from tests.support.console import confirm, expect_problem, field, fill, go, portrait, press, row, save, submit, tab
from tests.support.server import TOKEN, Server, eventually, ok
from tests.support.vendors import Say, key_of


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """These tests change the whole server's settings. It starts with no provider."""
    with Server(tmp_path_factory.mktemp("settings")) as server:
        yield server


@pytest.fixture
def page(browser, server):
    with console(browser, server) as page:
        go(page, "settings")
        yield page


def test_with_the_api_switched_off_the_token_is_refused(page, server):
    expect(page.get_by_role("group", name="API token")).not_to_contain_text(TOKEN)
    portrait(page, "settings-api")
    press(page, "Show the token")
    expect(page.get_by_role("group", name="API token")).to_contain_text(TOKEN)
    switch = page.get_by_role("switch", name="Public API")
    switch.click()
    expect(switch).not_to_be_checked()
    assert ok(server.api.get("/agents"), 403)["code"] == "public_api_disabled"
    expect(switch).to_have_attribute("aria-busy", "false")
    switch.press("Space")
    expect(switch).to_be_checked()
    ok(server.api.get("/agents"))


def test_the_token_and_the_relay_secret_are_replaced_and_the_browser_stays_signed_in(browser, own_server):
    server = own_server()
    with console(browser, server) as page:
        go(page, "settings")
        press(page, "Replace the relay secret")
        page.get_by_role("dialog").get_by_role("button", name="Replace", exact=True).click()
        expect(page.get_by_role("group", name="Relay secret")).to_contain_text("rs_")
        page.keyboard.press("Escape")
        press(page, "Replace the token")
        submit(page, {"New token": "a-token-of-my-own"}, "Replace")
        press(page, "Show the token")
        expect(page.get_by_role("group", name="API token")).to_contain_text("a-token-of-my-own")
    ok(server.api.get("/agents"), 401)
    ok(server.app.get("/app/settings"), 401)


def test_a_saved_key_and_default_model_answer_the_next_run(page, server, model, marker):
    page.get_by_role("tab", name="API access").press("ArrowRight")
    expect(page.get_by_role("tab", name="Keys")).to_have_attribute("aria-selected", "true")
    page.keyboard.press("ArrowRight")
    press(page, "Edit Anthropic")
    submit(page, {"API key": key_of("anthropic"), "Base URL": model.url("anthropic")})
    press(page, "Test Anthropic")
    expect(page.get_by_text(re.compile(r"Anthropic lists \d+ model"))).to_be_visible()
    fill(page, {"Model": "nobody/claude"})
    press(page, "Save")
    expect_problem(field(page, "Model"), re.compile("named type/id"))
    fill(page, {"Model": "anthropic/claude"})
    save(page)
    portrait(page, "settings-models")
    model.script(marker, Say("Hello."))
    assert server.run(server.ask(marker)["runId"])["model"] == "anthropic/claude"

    press(page, "Edit Anthropic")
    press(page, "Remove API key")
    submit(page, {})
    expect(row(page, "Anthropic")).to_contain_text("No key")


def test_bedrock_is_set_up_by_saving_its_address_and_azure_by_its_endpoint_and_key(page, model):
    """Bedrock's list of models is fixed, so nothing is sent to its address."""
    tab(page, "Models")
    expect(row(page, "Amazon Bedrock")).to_contain_text("Not set up")
    press(page, "Edit Amazon Bedrock")
    submit(page, {})
    expect(row(page, "Amazon Bedrock")).to_contain_text("Set up")
    press(page, "Edit Azure OpenAI")
    submit(page, {"API key": key_of("azure"), "Base URL": model.url("azure")})
    press(page, "Test Azure OpenAI")
    expect(page.get_by_text("Azure OpenAI lists 3 models")).to_be_visible()


def test_saving_a_keyless_provider_names_its_usual_address(page):
    """The request is kept from the server, which would go on to ask that address for its models."""
    page.route("**/app/providers/ollama", lambda route: route.abort())
    tab(page, "Models")
    press(page, "Edit Ollama")
    with page.expect_request("**/app/providers/ollama") as sent:
        press(page.get_by_role("dialog"), "Save")
    assert sent.value.post_data_json == {"baseUrl": "http://localhost:11434/v1"}
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")


def test_approval_modes_and_tiers_gate_a_tool_until_they_are_taken_away(page, server):
    def calculate():
        return server.api.post("/tools/calculator/invoke", json={"input": {"expression": "1"}})

    tab(page, "Tools")
    fill(page, {"Approval of calculator": "Always ask", "Tier of gmail.send": "pro"})
    save(page)
    portrait(page, "settings-tools")
    ok(calculate(), 403)
    assert ok(server.app.get("/app/settings"))["settings"]["toolTiers"] == {"gmail.send": "pro"}
    fill(page, {"Approval of calculator": "Default", "Tier of gmail.send": "Default"})
    save(page)
    ok(calculate())
    assert ok(server.app.get("/app/settings"))["settings"]["toolTiers"] == {}


def test_a_default_model_that_cannot_work_is_warned_of(page):
    tab(page, "Models")
    fill(page, {"Model": "perplexity/sonar"})
    expect(field(page, "Model")).to_have_accessible_description(re.compile("Perplexity is not set up"))


def test_a_price_that_fits_no_model_is_warned_of(page):
    tab(page, "Prices")
    press(page, "Add a price")
    fill(page, {"Model": "gpt"})
    expect(field(page, "Model")).to_have_accessible_description(re.compile("starts with a provider's prefix"))
    submit(page, {"Input": "1", "Output": "2"})
    expect(row(page, "gpt")).to_contain_text("starts with a provider's prefix")


def test_adding_a_price_does_not_overwrite_one(page, server):
    tab(page, "Prices")
    press(page, "Add a price")
    ok(server.app.patch("/app/settings", json={"prices": {"poe/priced": {"input": 1, "output": 2}}}))
    fill(page, {"Model": "poe/priced", "Input": "5", "Output": "5"})
    press(page, "Save")
    expect_problem(field(page, "Model"), re.compile("has a price already"))
    assert ok(server.app.get("/app/settings"))["settings"]["prices"]["poe/priced"]["input"] == 1


def test_a_providers_new_host_asks_for_its_key_again(page, server, model):
    ok(server.app.patch("/app/providers/poe", json={"apiKey": key_of("poe"), "baseUrl": model.url("poe")}))
    go(page, "settings/models?edit=poe")
    fill(page, {"Base URL": model.url("poe").replace("127.0.0.1", "localhost")})
    press(page.get_by_role("dialog"), "Save")
    expect(page.get_by_text("The address is at another host now")).to_be_visible()
    assert ok(server.api.get("/providers/poe"))["provider"]["hasApiKey"]


def test_an_actions_error_stays_until_it_is_closed(page, server, model):
    ok(server.app.patch("/app/providers/baseten", json={"apiKey": "wrong", "baseUrl": model.url("baseten")}))
    page.clock.install()
    tab(page, "Models")
    press(page, "Test Baseten")
    expect(page.get_by_role("alert")).to_be_visible()
    page.clock.fast_forward(60_000)
    portrait(page, "error-message")
    press(page, "Close this message")
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_profile_is_made_changed_and_switched_to(page, server):
    tab(page, "Profiles")
    press(page, "New profile")
    submit(page, {"Name": "Work", "Time zone": "Europe/Rome"})
    press(page, "Edit Work")
    submit(page, {"Tier": "pro"})
    confirm(page, "Make active: Work", "Make active")
    expect(row(page, "Work")).to_contain_text("Active")
    portrait(page, "settings-profiles")
    active = ok(server.api.get("/profiles/active"))["profile"]
    assert (active["name"], active["tier"], active["preferences"]["timezone"]) == ("Work", "pro", "Europe/Rome")


def test_a_retention_period_is_saved_only_once_its_consequence_is_accepted(page, server):
    def stored():
        return ok(server.app.get("/app/settings"))["settings"].get("retentionDays")

    tab(page, "Retention")
    field(page, "Days to keep an idle thread").fill("90")
    press(page, "Save")
    expect(page.get_by_role("dialog")).to_contain_text("idle for over 90 days")
    press(page, "Cancel")
    expect(page.get_by_role("alert")).to_contain_text("Nothing was saved.")
    assert stored() is None
    confirm(page, "Save", "Erase")
    assert eventually(stored) == 90
    portrait(page, "settings-retention")
