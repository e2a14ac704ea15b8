"""Several tabs: each has its profile and its address, and all share a connection and a sign-in."""

import re
import threading

from playwright.sync_api import expect

from tests.support.browser import console, open_page
from tests.support.console import another_tab, field, fill, go, press, row, submit
from tests.support.knowledge import add_all, new_base
from tests.support.server import ok, unique
from tests.support.vendors import Say


def new_skill(server, name):
    return ok(server.api.post("/skills", json={"displayName": name, "prompt": "Do it."}), 201)


def test_a_tab_keeps_its_profile_and_choosing_one_moves_nobody_else(browser, own_server):
    server = own_server()
    work = ok(server.app.post("/app/profiles", json={"name": "Work"}), 201)["profile"]["id"]
    with console(browser, server) as page:
        go(page, "skills")
        expect(page.get_by_text("No skills yet")).to_be_visible()
        other = another_tab(page)
        fill(other, {"Profile": "Work"})
        expect(other).to_have_url(f"{server.url}/?profile={work}#/skills")
        assert ok(server.api.get("/profiles/active"))["profile"]["id"] == "default"

        ok(server.api.put("/profiles/active", json={"profileId": work}))
        page.reload()
        expect(field(page, "Profile")).to_have_value("default")
        press(page, "New skill")
        submit(page, {"Name": "At home", "Prompt": "Rest."})
        assert ok(server.api.get("/skills"))["skills"] == []
        assert len(ok(server.api.get("/skills", headers={"X-Profile-Id": "default"}))["skills"]) == 1


def test_a_tab_whose_profile_is_gone_says_so(browser, embedded):
    with console(browser, embedded, "gone") as page:
        expect(page.get_by_role("main")).to_contain_text("This tab's profile does not exist")
        field(page, "Profile").select_option("default")
        expect(page.get_by_role("heading", name="New chat")).to_be_visible()


def test_a_filter_and_a_page_survive_back_and_a_reload(page, embedded):
    base = new_base(embedded, "Many")
    add_all(embedded, base, {f"{number}.txt": "hi" for number in range(51)})
    go(page, f"knowledge/{base}")
    fill(page, {"Status": "Ready"})
    press(page, "Next")
    page.get_by_role("link", name="Skills").click()
    page.go_back()
    expect(page.get_by_text("Page 2")).to_be_visible()
    page.reload()
    expect(row(page, ".txt")).to_have_count(1)
    expect(field(page, "Status")).to_have_value("ready")
    fill(page, {"Status": "Any status"})
    expect(page.get_by_text("Page 1")).to_be_visible()


def test_the_lists_of_eight_tabs_keep_current(page, embedded):
    """A browser has six connections to a server, so eight streams would leave none for the lists."""
    go(page, "skills")
    expect(page.get_by_text("No skills yet")).to_be_visible()
    tabs = [page, *(another_tab(page) for _ in range(7))]
    new_skill(embedded, name := unique("skill"))
    for each in tabs:
        expect(row(each, name)).to_be_visible()


def test_three_tabs_on_one_running_thread_still_answer_a_click(page, embedded, model, marker):
    model.script(marker, Say("Thinking it over", hold=(hold := threading.Event()), hold_after=2))
    accepted = embedded.submit(marker)
    go(page, f"chat/{accepted['threadId']}")
    tabs = [page, another_tab(page), another_tab(page)]
    for each in tabs:
        expect(each.get_by_role("log")).to_contain_text("Thinking it")
    press(page, "Stop")
    for each in tabs:
        expect(each.get_by_role("button", name="Stop", exact=True)).to_have_count(0)
    hold.set()


def test_a_lost_server_is_shown_and_the_list_stays(browser, own_server):
    server = own_server()
    new_skill(server, "Kept")
    with console(browser, server) as page:
        go(page, "skills")
        expect(row(page, "Kept")).to_be_visible()
        server.stop()
        expect(page.get_by_text("The server cannot be reached. Trying again")).to_be_visible()
        expect(row(page, "Kept")).to_be_visible()
        server.start()
        new_skill(server, "Later")
        expect(row(page, "Later")).to_be_visible()
        expect(page.get_by_text("cannot be reached")).to_have_count(0)


def test_signing_out_reaches_the_other_tabs(page):
    expect(page.get_by_role("heading", name="New chat")).to_be_visible()
    other = another_tab(page)
    press(other, "Sign out")
    expect(page.get_by_role("heading", name="Sign in to Skerry")).to_be_visible()


def test_a_stale_sign_in_link_says_why(browser, embedded):
    with open_page(browser, f"{embedded.url}/#secret=stale") as page:
        expect(page.get_by_role("alert")).to_have_text(re.compile("link is out of date"))


def test_a_pasted_secret_with_curly_quotes_is_called_wrong_and_not_a_lost_server(browser, embedded):
    with open_page(browser, embedded.url) as page:
        fill(page, {"Relay secret or key": "“secret”"})
        press(page, "Sign in")
        expect(page.get_by_role("alert")).to_have_text("That is not this server's relay secret, nor one of its keys.")
