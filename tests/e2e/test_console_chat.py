import json
import subprocess
import threading

import pytest
from playwright.sync_api import expect

from tests.support import plugin
from tests.support.assistants import new_assistant
from tests.support.browser import HOSTILE, PHONE, assert_inert, console, open_page, say, screenshot
from tests.support.chat import button, ended, log, thread_id
from tests.support.server import RELAY_SECRET, TOKEN, Server, ok, unique
from tests.support.vendors import Call, Say


@pytest.fixture(scope="module")
def server(model, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("chat"), model.environment() | plugin.ENVIRONMENT) as server:
        yield server


@pytest.fixture(scope="module")
def tab(browser, server):
    with console(browser, server) as page:
        yield page


@pytest.fixture
def chat(tab, server):
    """Opens a new chat with an agent that has these tools."""

    def start(*tools, agent=None):
        agent = agent or server.agent(enabledTools=dict.fromkeys(tools, True))
        tab.goto(f"{server.url}/#/chat/new/{agent}")
        tab.reload()
        expect(tab.get_by_label("Agent", exact=True)).to_have_value(agent)
        return tab

    return start


def test_signing_in_takes_only_the_relay_secret(browser, server):
    with open_page(browser, server.url) as page:
        page.get_by_label("Relay secret").fill(TOKEN)
        button(page, "Sign in").click()
        expect(page.get_by_role("alert")).to_contain_text("not this server's relay secret")
        screenshot(page, "sign-in")
        page.get_by_label("Relay secret").fill(RELAY_SECRET)
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", name="New chat")).to_be_visible()
        expect(page.get_by_role("link", name="Save a prompt")).to_be_visible()
        screenshot(page, "chat-empty")
        button(page, "Sign out").click()
        expect(page.get_by_label("Relay secret")).to_be_visible()


def test_an_answer_streams_as_markdown_and_goes_on_after_a_reload(chat, model, marker):
    hold = threading.Event()
    model.script(marker, Say("**First** words, then the rest.", hold=hold, hold_after=2))
    page = chat()
    say(page, marker)
    expect(log(page).locator(".prose strong")).to_have_text("First")
    page.reload()
    expect(log(page).locator(".prose")).to_have_text("First words,")
    hold.set()
    ended(page)
    expect(log(page).locator(".prose")).to_have_text("First words, then the rest.")


def test_a_restarted_step_takes_back_its_words_and_stop_cancels_the_run(chat, server, model, marker):
    cut, hold = threading.Event(), threading.Event()
    model.script(marker, Say("Abandoned words here", hold=cut, cut_after=2), Say("Fresh start", hold=hold))
    page = chat()
    say(page, marker)
    expect(log(page)).to_contain_text("Abandoned")
    cut.set()
    expect(log(page).locator(".prose")).to_have_text("Fresh")
    say(page, "And a second message")
    expect(log(page)).to_contain_text("waiting for the message before")
    button(page, "Stop").click()
    expect(log(page).get_by_text("Stopped.")).to_have_count(2)
    hold.set()
    runs = ok(server.api.get("/runs", params={"threadId": thread_id(page)}))["runs"]
    assert [run["status"] for run in runs] == ["cancelled", "cancelled"]
    page.reload()
    expect(log(page).locator(".prose")).to_have_text("Fresh")


def test_a_tool_runs_only_once_it_is_approved(chat, model, marker, tmp_path):
    ledger = tmp_path / "ledger"
    call = Say(calls=[Call("risky", {"ledger": str(ledger)})])
    model.script(marker, call, call, Say("All done."))
    page = chat("risky")
    say(page, marker)
    prompt = page.get_by_role("region", name="Approve risky")
    expect(prompt).to_contain_text("high risk")
    page.reload()
    log(page).get_by_text("Thinking").click()
    steps = page.get_by_role("list", name="Steps")
    expect(steps).to_contain_text("needs approval")
    screenshot(page, "chat-approval")
    button(prompt, "Deny").click()
    expect(steps.get_by_text("denied", exact=True)).to_be_visible()
    expect(steps.get_by_text("needs approval")).to_be_visible()
    assert plugin.lines(ledger) == []
    button(prompt, "Allow once").click()
    ended(page)
    assert plugin.lines(ledger) == ["started", "done"]
    expect(steps.get_by_role("listitem")).to_have_count(5)
    expect(steps.get_by_role("listitem").last).to_contain_text("tokens")


def test_a_sub_agents_request_is_approved_from_its_parent_and_its_thread_can_be_opened(chat, server, model, marker):
    child, errand = server.agent(enabledTools={"risky": True}), unique("errand")
    model.script(marker, Say(calls=[Call("sub_agent", {"agentId": child, "message": errand})]), Say("Delegated."))
    model.script(errand, Say(calls=[Call("risky")]), Say("The errand is done."))
    page = chat("sub_agent")
    say(page, marker)
    expect(page.get_by_role("region", name="Approve risky")).to_contain_text("A sub-agent asks")
    button(page, "Allow in this thread").click()
    ended(page)
    log(page).get_by_text("Thinking").click()
    page.get_by_role("list", name="Steps").get_by_text("sub_agent", exact=True).click()
    page.get_by_role("link", name="Open the sub-agent's thread").click()
    expect(log(page).locator(".prose")).to_have_text("The errand is done.")


def test_a_thread_made_by_curl_appears_and_can_be_archived_trashed_restored_and_erased(chat, server, marker):
    page = chat()
    threads = page.get_by_role("navigation", name="Threads")
    expect(threads.get_by_role("list")).to_be_visible()
    body = json.dumps({"title": marker})
    curl = ["curl", "-qfsS", "--noproxy", "*", "-H", f"Authorization: Bearer {TOKEN}", "-d", body]
    subprocess.run([*curl, f"{server.url}/v1/threads"], check=True, capture_output=True)
    link = threads.get_by_role("link", name=marker)
    link.click()
    expect(page.get_by_role("heading", name=marker)).to_be_visible()
    address = f"/threads/{thread_id(page)}"
    server.ask("Sent from outside", threadId=thread_id(page))
    expect(log(page)).to_contain_text("Sent from outside")

    button(page, "Edit thread").click()
    page.get_by_role("textbox", name="Title").fill(f"{marker} renamed")
    button(page, "Save").click()
    expect(link).to_contain_text("renamed")
    button(page, "Archive thread").click()
    expect(link).to_have_count(0)
    button(threads, "Archive").click()
    expect(link).to_be_visible()
    button(page, "Move to trash").click()
    button(threads, "Trash").click()
    button(threads, f"Restore {marker} renamed").click()
    expect(threads).to_contain_text("The trash is empty.")
    ok(server.api.delete(address), 204)
    button(threads, "Empty trash").click()
    button(page, "Erase").click()
    expect(threads).to_contain_text("The trash is empty.")
    assert server.api.post(f"{address}/restore").status_code == 404


@pytest.mark.parametrize("lines", [400, 100_000], ids=["inline", "uploaded-ahead"])
def test_an_uploaded_document_gives_a_cited_answer(chat, server, model, marker, lines):
    def read(request):
        newest = ok(server.api.get("/attachments"))["attachments"][-1]
        return Say(calls=[Call("read_attachment", {"attachment_id": newest["id"]})])

    model.script(marker, read, Say("Thirty days [source: returns.txt] [source: invented.txt]."))
    page, data = chat(), b"Returns take thirty days.\n" * lines
    with page.expect_file_chooser() as chooser:
        button(page, "Attach files").click()
    chooser.value.set_files({"name": "returns.txt", "mimeType": "text/plain", "buffer": data})
    say(page, marker)
    expect(page.get_by_role("list", name="Sources")).to_have_text("returns.txt")
    expect(log(page).locator("cite")).to_have_text(["returns.txt"])
    assert "Returns take thirty days." in model.requests(marker)[0].prompt
    with page.expect_download() as download:
        button(page, "returns.txt").click()
    assert download.value.path().read_bytes() == data


def test_markup_from_a_user_a_model_or_a_tool_stays_text(chat, model, marker):
    calls = [Call("slow", {"note": HOSTILE}), Call("slate", {"action": "write", "name": "<b>x", "content": HOSTILE})]
    model.script(marker, Say(calls=calls, thinking=HOSTILE), Say(HOSTILE))
    page = chat("slow", "slate")
    say(page, f"{HOSTILE} {marker}")
    ended(page)
    log(page).get_by_text("Thinking").click()
    page.get_by_role("list", name="Steps").get_by_text("slow", exact=True).click()
    button(page, "Open <b>x").click()
    for part in (log(page).locator(".prose"), page.get_by_role("complementary", name="Document")):
        expect(part).to_contain_text("<script>window.ran = 1</script>")
    assert_inert(page.get_by_role("main"))


def test_a_slate_document_opens_at_any_version(chat, model, marker):
    write = Call("slate", {"action": "write", "name": "Plan", "content": "# Launch plan\n\n- Ship on Monday"})
    edit = Call("slate", {"action": "edit", "name": "Plan", "oldText": "Monday", "newText": "Friday"})
    model.script(marker, Say(calls=[write]), Say(calls=[edit]), Say("The plan is ready."))
    page = chat("slate")
    say(page, marker)
    ended(page)
    button(page, "Open Plan").click()
    document = page.get_by_role("complementary", name="Document")
    expect(document).to_contain_text("Ship on Friday")
    screenshot(page, "chat-slate")
    document.get_by_label("Version").select_option("1")
    expect(document).to_contain_text("Ship on Monday")


def test_a_message_that_cannot_be_sent_is_kept_and_a_failed_run_can_be_tried_again(chat, model, marker):
    model.script(marker, Say("Cut short", stop="length"), Say("Whole."))
    page = chat()
    page.route("**/v1/runs", lambda route: route.abort(), times=1)
    say(page, marker)
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    expect(page.get_by_label("Message")).to_have_value(marker)
    button(page, "Send").click()
    expect(button(page, "Try again")).to_be_visible()
    screenshot(page, "chat-error")
    button(page, "Try again").click()
    expect(log(page)).to_contain_text("Whole.")


def test_an_assistant_shows_its_buttons_and_tells_the_truth_about_a_hand_over(chat, server):
    actions = [{"type": "message", "text": "**As stored**"}, {"type": "button", "label": "A person", "reply": "help"}]
    agent = new_assistant(
        server,
        defaultActions=actions,
        flows=[{"id": "help", "keywords": ["help"], "actions": [{"type": "escalate", "helpDeskId": "desk"}]}],
        helpDesks=[{"id": "desk", "name": "Billing", "channels": [{"type": "email", "address": "a@example.test"}]}],
    )
    page = chat(agent=agent)
    say(page, "Hello")
    expect(log(page)).to_contain_text("**As stored**")
    button(page, "A person").click()
    page.get_by_label("Your email or phone").fill("ada@example.test")
    button(page, "Send conversation").click()
    expect(log(page)).to_contain_text("could not send our conversation to Billing")
    screenshot(page, "chat-assistant")


def test_on_a_phone_a_skill_starts_a_chat_and_the_threads_are_a_tap_away(browser, server, model, marker):
    ok(server.api.post("/skills", json={"displayName": "Weekly report", "prompt": f"Report {marker}"}), 201)
    ok(server.api.post("/skills", json={"displayName": "For another", "prompt": "x", "modes": ["shopping"]}), 201)
    model.script(marker, Say(f"| a | b |\n|---|---|\n| {'wide' * 30} | 2 |\n\n```\n{'long ' * 40}\n```"))
    with console(browser, server, color_scheme="dark", **PHONE) as page:
        skills = page.get_by_role("list", name="Skills").get_by_role("button")
        expect(skills).to_have_count(1)
        screenshot(page, "chat-phone-empty")
        skills.click()
        button(page, "Send").click()
        ended(page)
        screenshot(page, "chat-phone")
        button(page, "Threads").click()
        expect(page.get_by_role("link", name=marker)).to_be_visible()
        screenshot(page, "chat-phone-threads")
