import re
import threading

from playwright.sync_api import expect

from tests.support.console import confirm, expect_problem, field, fill, go, portrait, press, row, submit
from tests.support.knowledge import add, documents, found, new_base, wait_until_indexed
from tests.support.receiver import Reply
from tests.support.server import ok
from tests.support.site import HTML, html


def choose(page, button, name, text):
    with page.expect_file_chooser() as chooser:
        press(page, button)
    chooser.value.set_files({"name": name, "mimeType": "text/plain", "buffer": text.encode()})


def test_a_site_is_added_watched_edited_and_deleted(page, embedded, site):
    site.pages |= {"/": html("Welcome", "/otter", "/missing")}
    site.script("/otter", Reply(body=html("Otters swim"), headers=HTML, hold=(hold := threading.Event())))
    go(page, f"knowledge/{new_base(embedded)}")
    press(page, "Add a site")
    fill(page, {"Address": "docs"})
    press(page, "Add")
    expect_problem(field(page, "Address"), re.compile("valid URL"))
    page.get_by_label("Sync on a schedule").check()
    portrait(page, "knowledge-site-editor")
    submit(page, {"Address": site.url}, "Add")
    source = page.get_by_role("article", name=site.url)
    expect(source.get_by_role("progressbar")).to_have_accessible_name("1 visited, 2 to go…")
    portrait(page, "knowledge-syncing")
    hold.set()
    expect(source).to_contain_text("Pages: 2 added, 1 failed.")
    expect(source.get_by_role("status")).to_have_text("Ready")
    source.get_by_text("1 page could not be read").press("Enter")
    expect(source.get_by_role("listitem")).to_have_text(f"{site.url}/missing It answered 404.")
    portrait(page, "knowledge-site")

    press(page, f"Edit {site.url}/")
    submit(page, {"Leave out": "/otter\n/missing"})
    expect(source).to_contain_text("Pages: 1 unchanged, 1 removed.")
    confirm(page, f"Delete {site.url}/")
    expect(page.get_by_text("No documents yet")).to_be_visible()


def test_a_document_is_read_by_keyboard_with_its_metadata(page, embedded):
    base = new_base(embedded)
    add(embedded, base, "long.txt", "<b>first</b> " + "word " * 2000 + "last", metadata={"product": "ferry"})
    go(page, f"knowledge/{base}")
    (link := page.get_by_role("link", name="long.txt")).press("Enter")
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_role("group", name="Metadata")).to_contain_text("productferry")
    expect(dialog.get_by_role("group", name="Text")).to_contain_text("<b>first</b>")
    portrait(page, "knowledge-document")
    dialog.get_by_role("button", name="Next").press("Enter")
    expect(dialog.get_by_role("group", name="Text")).to_contain_text("last")
    page.keyboard.press("Escape")
    expect(link).to_be_focused()


def test_a_corrected_file_replaces_its_namesake_and_keeps_its_group(page, embedded):
    base = new_base(embedded)
    add(embedded, base, "fares.txt", "walrus", groupId="acme")
    go(page, f"knowledge/{base}")
    choose(page, "Choose files", "fares.txt", "otter")
    expect(page.get_by_text("Replaced fares.txt.")).to_be_visible()
    [document] = documents(embedded, base)
    assert (document["groupId"], found(embedded, base, "otter")) == ("acme", ["fares.txt"])

    choose(page, "Replace fares.txt", "fares-2.txt", "seal")
    expect(row(page, "fares-2.txt")).to_be_visible()
    wait_until_indexed(embedded, base)
    assert [(one["id"], one["fileName"]) for one in documents(embedded, base)] == [(document["id"], "fares-2.txt")]


def test_a_bases_language_is_changed(page, embedded):
    base = new_base(embedded)
    go(page, f"knowledge/{base}")
    press(page, "Edit Docs")
    portrait(page, "knowledge-settings")
    submit(page, {"Language": "Spanish"})
    expect(page.get_by_role("definition").filter(has_text="Spanish")).to_be_visible()
    assert ok(embedded.api.get(f"/knowledge/bases/{base}"))["base"]["language"] == "es"


def test_deleting_a_base_first_names_its_agents_and_sites(page, embedded, site):
    base = new_base(embedded)
    embedded.agent(knowledgeBaseIds=[base])
    ok(embedded.api.post(f"/knowledge/bases/{base}/sources", json={"url": site.url}), 201)
    go(page, f"knowledge/{base}")
    press(page, "Delete Docs")
    expect(page.get_by_role("dialog").get_by_role("listitem")).to_contain_text(["The agent", site.url])
