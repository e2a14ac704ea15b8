import pytest

from chalicelib.platform.errors import SkerryError
from tests.support.knowledge import add, documents, found, new_base
from tests.support.server import ok


def test_a_pulled_project_gives_an_empty_server_the_same_set_up(everything, checkout, embedded):
    everything.apply()
    pulled, empty = checkout("pulled"), embedded.new_profile()
    pulled.pull()
    pulled.client, pulled.environment = empty, everything.environment
    pulled.apply()
    [base] = ok(empty.api.get("/knowledge/bases"))["bases"]
    assert found(empty, base["id"], "otter") == ["eu/prices.html"]
    everything.client = empty
    changes = [line for line in everything.apply(dry_run=True).splitlines() if line[0] in "+~-"]
    assert [line for line in changes if not line.endswith("secrets")] == ["~ document policies/eu/prices.html"]


def test_variables_come_back_in_place_of_secrets(everything, checkout):
    everything.apply()
    pulled = checkout("pulled")
    assert "set these variables: CRM, ORDERS, SIGNING." in pulled.pull()
    assert "secret-" not in "".join(pulled.files().values())


def test_a_secret_that_was_saved_through_the_api_gets_a_variable(project, embedded):
    remote = {"serverType": "remote", "url": "https://example.test", "authToken": "s1", "headers": {"X-Key": "s2"}}
    local = {"serverType": "local", "command": "a", "env": {"API_KEY": "s3"}}
    for name, fields in (("crm", remote), ("1db", local)):
        ok(embedded.api.post("/mcp-servers", json={"id": name, "name": name, **fields}), 201)
    assert "variables: CRM_AUTH_TOKEN, CRM_X_KEY, _1DB_API_KEY." in project.pull()


def test_applying_what_was_just_pulled_changes_nothing(project, embedded):
    base = new_base(embedded)
    for name, text in (("a.html", "<p>One</p>"), ("a.md", "Two"), ("a.md", "Three"), ("../.up.md", "Four")):
        add(embedded, base, name, text)
    for prompt in ("Same\r\nlines ${A} $${B}", "no", "no"):
        ok(embedded.api.post("/skills", json={"prompt": prompt}), 201)
    embedded.agent(knowledgeBaseIds=[base], variables={"a": "1e3", "b": "TRUE", "c": "2026-01-01", "d": ""})
    project.pull()
    assert all(path.is_relative_to(project.root) for path in project.root.parent.rglob("*.md"))
    assert project.apply(prune=True) == "No changes.\n"


def test_an_edited_text_replaces_the_document_that_it_was_pulled_from(project, embedded):
    add(embedded, base := new_base(embedded), "a.html", "<p>walrus</p>")
    project.pull()
    [name] = [name for name in project.files() if name.endswith("a.html.md")]
    project.write({name: "otter"}).apply()
    assert (found(embedded, base, "otter"), len(documents(embedded, base))) == (["a.html"], 1)


def test_an_edited_file_is_replaced_only_by_force(project):
    project.write({"agents/a.yml": "branding: {name: Applied}"}).apply()
    project.write({"agents/a.yml": "branding: {name: Edited}"})
    with pytest.raises(SkerryError, match=r"(?s)--force.*a\.yml"):
        project.pull()
    project.pull(force=True)
    assert project.files() == {"agents/a.yml": "id: a\nbranding:\n  name: Applied\n"}


def test_an_assistant_with_no_text_for_no_answer_has_none_on_the_next_server(project, embedded):
    ok(embedded.api.post("/agents", json={"id": "a", "assistant": {"noAnswerText": None}}), 201)
    project.pull()
    project.client = embedded.new_profile()
    project.apply()
    agent = ok(project.client.api.get("/agents/a"))["agent"]
    assert ("noAnswerText" in agent["assistant"], agent["revision"]) == (False, 1)
