import shutil

import pytest

from chalicelib.platform.errors import SkerryError
from chalicelib.resources.projects import AppliedRecord
from skerry.local.file_sources import INLINE_BYTES
from skerry.local.project import applying
from skerry.local.project.folder import read_assistant
from tests.support.keys import make_key
from tests.support.knowledge import add, documents, found
from tests.support.server import ok
from tests.support.site import html

LISTS = {
    "/agents": "agents",
    "/knowledge/bases": "bases",
    "/functions": "functions",
    "/mcp-servers": "servers",
    "/skills": "skills",
    "/triggers": "triggers",
}


def listed(client, route):
    return [each for each in ok(client.api.get(route))[LISTS[route]] if each.get("source") != "builtin"]


def counts(client):
    return [len(listed(client, route)) for route in LISTS]


def base_of(client):
    return listed(client, "/knowledge/bases")[0]["id"]


def test_a_folder_becomes_records_that_refer_to_each_other(everything, embedded):
    everything.apply()
    settings = listed(embedded, "/agents")[0]["defaultSettings"]
    assert counts(embedded) == [1] * 6
    assert settings["systemPrompt"] == "Be brief.\nSay ${THIS}.\n"
    assert settings["variables"]["price"] == "${PRICE}"
    assert found(embedded, *settings["knowledgeBaseIds"], "otter") == ["eu/prices.html"]


def test_another_checkout_of_an_applied_project_sends_no_write(everything, checkout):
    everything.write({"skerry.yaml": "name: shop"}).apply()
    other = checkout("elsewhere")
    other.environment = everything.environment
    shutil.copytree(everything.root, other.root)
    assert (other.apply(prune=True), other.writes) == ("No changes.\n", [])


def test_a_dry_run_prints_the_plan_and_sends_no_write(everything):
    assert "Plan: 8 to create, 0 to change, 0 to remove." in everything.apply(dry_run=True)
    assert everything.writes == []


def test_a_new_secret_is_sent_once_and_never_shown(everything, embedded):
    everything.apply()
    everything.environment["ORDERS"] = "secret-other"
    printed = everything.apply()
    assert everything.writes == ["PATCH /v1/agents/shop", "POST /v1/projects"]
    assert "~ agent shop: secrets" in printed
    assert "secret-" not in printed + embedded.api.get("/projects").text
    assert everything.apply() == "No changes.\n"


def test_a_secret_that_was_changed_on_the_server_is_put_back(everything, embedded):
    everything.apply()
    ok(embedded.api.patch("/mcp-servers/crm", json={"env": {"CRM_KEY": "typed"}}))
    assert "~ MCP server crm: secrets" in everything.apply()


def test_a_key_that_only_reads_is_shown_no_fingerprint(everything, embedded):
    everything.apply()
    viewer = {"Authorization": f"Bearer {make_key(embedded, 'viewer')['secret']}"}
    [project] = ok(embedded.api.get("/projects", headers=viewer))["projects"]
    assert {AppliedRecord.model_validate(each).fingerprint for each in project["records"]} == {None}


def test_a_field_that_the_file_lacks_is_reset(project, embedded):
    project.write({"agents/a.yaml": "branding: {name: A}"}).apply()
    ok(embedded.api.patch("/agents/a", json={"defaultSettings": {"temperature": 2}}))
    assert "~ agent a: defaultSettings.temperature" in project.apply()
    assert "temperature" not in listed(embedded, "/agents")[0]["defaultSettings"]


def test_every_mistake_is_named_before_anything_changes(everything):
    del everything.environment["CRM"]
    everything.write(
        {
            "agents/b.yaml": "brandng: {}\ndefaultSettings:\n  knowledgeBaseIds: [polices]\n  enabledTools: {dbl: on}",
            "agents/c.yaml": "defaultSettings:\n  systemPrompt: {file: ../../outside.md}",
            "agents/d.yaml": "id: shop",
            "agents/general.yaml": "{}",
            "functions/calculator.yaml": "language: python\nsource: result = 1",
            "knowledge/policies.yaml": "documents:\n  retruns.md: {}",
            "mcp_servers/x.yaml": "{}",
            "triggers/weekly.yaml": "prompt: Go.\nmodeId: shpo\nschedule:\n  type: weekly",
        }
    )
    with pytest.raises(SkerryError) as raised:
        everything.apply()
    places = [line.removeprefix(f"{everything.root}/").split(": ")[0] for line in str(raised.value).splitlines()[1:]]
    assert sorted(places) == [
        *("agents/b.yaml:1", "agents/b.yaml:3", "agents/b.yaml:4", "agents/c.yaml:2", "agents/general.yaml:1"),
        *("agents/shop.yml:2", "functions/calculator.yaml:1", "knowledge/policies.yaml:2"),
        *("mcp-servers/crm.yaml:5", "mcp-servers/crm.yaml:7", "mcp_servers"),
        *("triggers/weekly.yaml:2", "triggers/weekly.yaml:3"),
    ]
    assert everything.writes == []


def test_a_step_that_the_server_refuses_is_named_and_the_earlier_ones_are_remembered(project, embedded):
    server = "name: M\nserverType: remote\nurl: https://example.test\ncredentialId: gone"
    project.write({"functions/f.yaml": "language: python\nsource: result = 1", "mcp-servers/m.yaml": server})
    with pytest.raises(SkerryError, match=r"m\.yaml:4: credentialId: there is no connection"):
        project.apply()
    project.remove("functions/f.yaml", "mcp-servers/m.yaml")
    assert "- function f" in project.apply(prune=True)


def test_what_has_no_file_goes_only_with_prune(everything, embedded):
    everything.apply()
    shutil.rmtree(everything.root)
    everything.write({"skerry.yaml": "name: project"}).apply()
    assert counts(embedded) == [1] * 6
    everything.apply(prune=True)
    assert counts(embedded) == [0] * 6


def test_pruning_keeps_what_the_project_did_not_make(project, checkout, embedded):
    ok(embedded.api.post("/agents", json={"id": "older"}), 201)
    names = [f"agents/{name}.yaml" for name in ("older", "remade", "shared", "used", "own")]
    project.write(dict.fromkeys(names, "{}")).apply()
    checkout("other").write({"agents/shared.yaml": "{}", "skills/s.yaml": "prompt: Hi\nmodes: [used]"}).apply()
    ok(embedded.api.delete("/agents/remade"), 204)
    ok(embedded.api.post("/agents", json={"id": "remade"}), 201)
    project.remove(*names)
    project.apply(prune=True)
    assert [each["id"] for each in listed(embedded, "/agents")] == ["older", "remade", "shared", "used"]


def test_pruning_a_base_keeps_documents_from_elsewhere(project, embedded):
    project.write({"knowledge/docs/a.md": "walrus"}).apply()
    add(embedded, base_of(embedded), "uploaded.md", "walrus")
    shutil.rmtree(project.root / "knowledge/docs")
    project.apply(prune=True)
    assert found(embedded, base_of(embedded), "walrus") == ["uploaded.md"]


def test_a_renamed_file_keeps_its_record(project, embedded):
    project.write({"triggers/a.yaml": (hook := "name: Hook\nkind: webhook\nmodeId: general\nprompt: Go.")}).apply()
    before = listed(embedded, "/triggers")
    project.remove("triggers/a.yaml")
    project.write({"triggers/b.yaml": hook}).apply(prune=True)
    assert listed(embedded, "/triggers") == before


def test_a_large_file_goes_through_an_upload(project, embedded):
    project.write({"knowledge/docs/big.txt": " " * INLINE_BYTES + "albatross"}).apply()
    assert "POST /v1/uploads" in project.writes
    assert found(embedded, base_of(embedded), "albatross") == ["big.txt"]


def test_a_file_that_cannot_be_indexed_fails_the_command_and_stops_nothing_else(project, embedded):
    with pytest.raises(SkerryError, match="could not be indexed"):
        project.write({"knowledge/docs/empty.txt": "", "agents/a.yaml": "{}"}).apply()
    assert len(listed(embedded, "/agents")) == 1


def test_a_site_is_followed_once_and_pruned(project, embedded, site):
    site.pages["/"] = html("Welcome")
    project.write({"knowledge/docs.yaml": f"sources:\n  - url: {site.url}"}).apply()
    assert project.apply() == "No changes.\n"
    project.write({"knowledge/docs.yaml": "{}"}).apply(prune=True)
    assert ok(embedded.api.get(f"/knowledge/bases/{base_of(embedded)}/sources"))["sources"] == []


def test_an_assistants_base_mirrors_another_copy_of_its_folder(checkout, embedded):
    def load(name, *files):
        folder = checkout(name).write({"assistant.json": '{"id": "a"}'} | dict.fromkeys(files, "walrus"))
        folder.run(applying.apply, read_assistant(folder.root))
        return {each["fileName"]: each["id"] for each in documents(embedded, base_of(embedded))}

    first = load("one", "knowledge/a.md", "knowledge/b.md")
    assert load("two", "knowledge/a.md") == {"a.md": first["a.md"]}


def test_a_new_project_applies_at_once_from_the_command_line(own_server, tmp_path):
    server, folder = own_server(), tmp_path / "my shop"
    assert server.cli("init", folder).returncode == 0
    applied = server.cli("apply", folder)
    assert applied.returncode == 0, applied.stderr
    assert found(server, base_of(server), "refund") == ["returns.md"]
    assert "exists already" in server.cli("init", folder).stderr


def test_the_servers_warnings_about_an_agent_are_printed(project):
    flows = "assistant:\n  flows:\n    - {id: never, actions: [{type: message, text: Hi}]}"
    assert "a.yaml: warning: assistant.flows.0" in project.write({"agents/a.yaml": flows}).apply()
