"""What a person does while a reply is on its way, and replies that come in another order."""

import threading

import pytest
from playwright.sync_api import expect

from tests.support.assistants import Visitor, new_assistant
from tests.support.browser import console, say
from tests.support.chat import ended, log, open_thread
from tests.support.console import confirm, field, fill, go, press, row, save
from tests.support.mcp_servers import add, local
from tests.support.server import eventually, ok
from tests.support.vendors import Say

PROBE = """async () => {
  const { html, render } = await import("/console/lib/dom.js");
  const { useLoad } = await import("/console/lib/hooks.js");
  function Probe({ name }) {
    const load = () => new Promise((answer) => answers.push((text) => answer(`${name} ${text}`)));
    const { data, reload } = useLoad(load, [name]);
    window.reload ??= () => void reload();
    return html`<output>${data}</output>`;
  }
  const holder = document.body.appendChild(document.createElement("div"));
  window.answers = [];
  window.draw = (name) => render(html`<${Probe} name=${name} />`, holder);
  draw("skills");
}"""
NO_RUN_EVENTS = """() => {
  const post = MessagePort.prototype.postMessage;
  MessagePort.prototype.postMessage = function (message) {
    if (!message.request?.target.includes("/events")) post.call(this, message);
  };
}"""


def hold(page, method, url):
    """Holds back the next such request. Gives a function that waits for it, and gives its route."""
    held = []
    page.route(url, lambda route: route.fallback() if held or route.request.method != method else held.append(route))
    return lambda: eventually(lambda: page.evaluate("true") and held)[0]  # routes are handled only during a call


@pytest.fixture
def probe(page):
    """Shows what `useLoad` gives. `answers` has a function for each load, and `reload` is from the first drawing."""
    page.evaluate(PROBE)
    eventually(lambda: page.evaluate("answers.length"))
    return page.locator("output")


def test_a_reply_is_shown_while_a_later_one_is_awaited_but_never_over_it(page, probe):
    page.evaluate("reload(), reload(), answers[1]('second')")
    expect(probe).to_have_text("skills second")
    page.evaluate("answers[2]('third'), answers[0]('first'), new Promise(requestAnimationFrame)")
    expect(probe).to_have_text("skills third")


def test_an_action_that_ends_after_a_filter_has_changed_reloads_what_is_shown_now(page, probe):
    page.evaluate("draw('agents')")
    eventually(lambda: page.evaluate("answers.length") == 2)
    page.evaluate("reload(), answers[2]('again')")
    expect(probe).to_have_text("agents again")


def test_what_is_typed_during_a_save_stays_and_undoes_nobody_elses_change(page, embedded):
    agent = embedded.agent()
    go(page, f"agents/{agent}")
    fill(page, {"System prompt": "Be brief."})
    ok(embedded.api.patch(f"/agents/{agent}", json={"defaultSettings": {"maxSteps": 7}}))
    saving = hold(page, "PATCH", f"**/v1/agents/{agent}")
    press(page, "Save")
    fill(page, {"Temperature": "0.5"})
    saving().continue_()
    expect(field(page, "Model calls in a run")).to_have_value("7")
    save(page)
    settings = ok(embedded.api.get(f"/agents/{agent}"))["agent"]["defaultSettings"]
    assert (settings["systemPrompt"], settings["temperature"], settings["maxSteps"]) == ("Be brief.", 0.5, 7)


def close_during_a_save(page):
    go(page, "skills")
    press(page, "New skill")
    fill(page, {"Name": "Slow", "Prompt": "Wait."})
    saving = hold(page, "POST", "**/v1/skills")
    press(page, "Save")
    press(page, "Close")
    expect(page.get_by_role("dialog")).to_have_count(0)
    return saving()


def test_a_save_whose_dialog_was_closed_does_not_close_the_next(page, embedded):
    ok(embedded.api.post("/skills", json={"displayName": "Brief", "prompt": "Do it."}), 201)
    saving = close_during_a_save(page)
    press(page, "Edit Brief")
    saving.continue_()
    eventually(lambda: page.evaluate("sessionStorage.length") == 0)  # the saved draft is forgotten last
    expect(field(page, "Prompt")).to_have_value("Do it.")


def test_a_save_whose_dialog_was_closed_still_says_that_it_failed(page):
    close_during_a_save(page).abort()
    expect(page.get_by_role("alert")).to_contain_text("The form that you left has failed.")


def test_a_dialog_takes_no_input_during_its_save_and_has_its_focus_back_after_a_failure(page):
    go(page, "skills")
    press(page, "New skill")
    fill(page, {"Prompt": "Wait.", "Name": "Slow"})
    saving = hold(page, "POST", "**/v1/skills")
    page.keyboard.press("Enter")
    saving()
    expect(name := field(page, "Name")).not_to_be_focused()
    page.keyboard.type(" and lost")
    saving().abort()
    expect(name).to_be_focused()
    expect(name).to_have_value("Slow")


def test_a_slow_deletion_leaves_the_person_and_their_work_where_they_have_gone(page, embedded):
    doomed, other = embedded.agent(), embedded.agent()
    go(page, f"agents/{doomed}")
    deleting = hold(page, "DELETE", f"**/v1/agents/{doomed}")
    confirm(page, f"Delete {doomed}")
    deleting()
    go(page, f"agents/{other}")
    expect(page.get_by_role("button", name=f"Delete {other}")).to_be_visible()
    fill(page, {"System prompt": "Be brief."})
    deleting().continue_()
    expect(page.get_by_text(f"{doomed} is gone.")).to_be_visible()
    assert page.url.endswith(other)
    expect(field(page, "System prompt")).to_have_value("Be brief.")


def test_another_tab_of_an_agent_is_left_when_its_deletion_ends(page, embedded):
    go(page, f"agents/{(agent := embedded.agent())}")
    deleting = hold(page, "DELETE", f"**/v1/agents/{agent}")
    confirm(page, f"Delete {agent}")
    deleting()
    page.get_by_role("tab").last.click()
    deleting().continue_()
    expect(page.get_by_role("button", name="New agent")).to_be_visible()


def test_a_slow_creation_does_not_fetch_the_person_back(page, embedded):
    go(page, "agents")
    press(page, "New agent")
    fill(page, {"Name": "Slow"})
    creating = hold(page, "POST", "**/v1/agents")
    press(page, "Create")
    creating()
    go(page, "skills")
    expect(page.get_by_text("No skills yet")).to_be_visible()
    creating().continue_()
    eventually(lambda: page.evaluate("sessionStorage.length") == 0)  # the saved draft is forgotten last
    assert page.url.endswith("#/skills")


def test_a_message_goes_to_the_agent_that_was_just_chosen(page, embedded):
    agent = embedded.agent()
    thread = open_thread(page, embedded, "One")
    choosing = hold(page, "PATCH", f"**/v1/threads/{thread}")
    field(page, "Agent").select_option(agent)
    say(page, "Two")
    ended(page, 2)
    choosing().continue_()
    assert [run["agentId"] for run in ok(embedded.api.get("/runs"))["runs"]] == [agent, "general"]


@pytest.mark.parametrize("draft", ["", "Half a thought"])
def test_a_message_box_that_comes_late_leaves_the_focus_with_a_search(page, draft):
    field(page, "Message").fill(draft)
    held, released = [], threading.Event()
    page.route("**/v1/agents", lambda route: route.fallback() if released.is_set() else held.append(route))
    page.on("dialog", lambda leaving: leaving.accept())
    page.reload()
    field(page, "Search titles").fill("ti")
    eventually(lambda: page.evaluate("true") and held)
    released.set()
    for route in held:
        route.continue_()
    expect(field(page, "Message")).to_have_value(draft)
    page.keyboard.type("des")
    expect(field(page, "Search titles")).to_have_value("tides")


def test_a_choice_of_agent_that_fails_is_taken_back(page, embedded):
    thread = open_thread(page, embedded, "One")
    choosing = hold(page, "PATCH", f"**/v1/threads/{thread}")
    field(page, "Agent").select_option("shopping")
    choosing().abort()
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    expect(field(page, "Agent")).to_have_value("general")


def test_open_steps_are_completed_when_a_run_ends_before_its_events_arrive(page, model, marker):
    model.script(marker, Say("Some words", hold=(release := threading.Event())))
    page.evaluate(NO_RUN_EVENTS)
    say(page, marker)
    log(page).get_by_text("Thinking").click()
    steps = page.get_by_role("list", name="Steps")
    expect(steps).to_be_visible()
    release.set()
    expect(steps).to_contain_text("tokens")


def test_a_drafted_reply_asks_before_it_replaces_what_was_typed_meanwhile(page, embedded):
    Visitor(embedded, new_assistant(embedded, public=True)).say("When are you open?")
    [thread] = ok(embedded.api.get("/threads"))["threads"]
    go(page, f"inbox/{thread['id']}")
    drafting = hold(page, "POST", "**/draft")
    press(page, "Draft a reply")
    field(page, "Message").fill("My own words")
    drafting().fulfill(json={"draft": {"text": "From nine.", "sources": []}})
    press(page.get_by_role("dialog", name="Replace your reply?"), "Cancel")
    expect(field(page, "Message")).to_have_value("My own words")


def test_a_servers_button_keeps_the_focus_while_the_list_is_loaded_again(page, embedded):
    add(embedded, local())
    go(page, "mcp")
    (start := page.get_by_role("button", name="Start Small")).focus()
    loading = hold(page, "GET", "**/v1/mcp-servers/processes")
    add(embedded, local(id="other", name="Other"))
    expect(row(page, "Other")).to_be_visible()
    loading().continue_()
    expect(start).to_be_focused()


def test_no_account_is_connected_before_the_present_ones_are_known(page):
    """One of those would be taken for the new one."""
    held = []
    page.route("**/v1/connectors", lambda route: held.append(route))
    go(page, "connectors")
    expect(slack := page.get_by_role("button", name="Set up Slack")).to_be_disabled()
    eventually(lambda: page.evaluate("true") and held)[0].continue_()
    expect(slack).to_be_enabled()


def test_a_new_relay_secret_is_shown_though_the_old_one_is_refused_first(browser, own_server):
    with console(browser, own_server()) as page:
        go(page, "settings")
        replacing = hold(page, "POST", "**/app/relay-secret/rotate")
        confirm(page, "Replace the relay secret", "Replace")
        reply = replacing().fetch()
        go(page, "skills")
        expect(page.get_by_role("heading", name="Sign in to Skerry")).to_be_visible()
        replacing().fulfill(response=reply)
        expect(page.get_by_role("group", name="Relay secret")).to_contain_text(reply.json()["secret"])
        press(page, "Done")
        expect(page.get_by_text("No skills yet")).to_be_visible()
