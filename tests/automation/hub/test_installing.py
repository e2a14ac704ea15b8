"""Installing, updating and removing packages through the routes."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from chalicelib.resources.agent_secrets import MASK
from tests.support.damage import LONG, sql
from tests.support.hub_packages import KIT, PATH, SECRETS, agree, plan, publish
from tests.support.keys import with_key
from tests.support.mcp_servers import local, mcp_tools, rpc
from tests.support.server import eventually, ok, unique

LISTS = {"agents": "agents", "skills": "skills", "functions": "functions", "mcp-servers": "servers"}
LISTS |= {"messaging-adapters": "adapters"}
FUNCTION, SKILL = "/functions/fn_kit.double", "/skills/skl_kit.digest"
SLACK = {"signingSecret": "a", "botToken": "b"}


def records(client):
    found = [each for path, name in LISTS.items() for each in ok(client.api.get(f"/{path}"))[name]]
    return {each["id"]: each for each in found if each.get("source") != "builtin"}


def settings(client):
    return ok(client.api.get("/agents/clerk"))["agent"]["defaultSettings"]


def change(client, **fields):
    ok(client.api.patch("/agents/clerk", json={"defaultSettings": fields}))


def refusal(reply, status=409):
    return ok(reply, status)["code"]


def texts(shown):
    return [ability["text"] for ability in shown["abilities"]]


def with_adapter(hub, **changes):
    """Gives the secrets that the kit then needs."""
    publish(hub, adapter={"id": (name := unique("chat")), "type": "slack"}, **changes)
    return SECRETS | {f"{name}.signingSecret": "signing-secret", f"{name}.botToken": "bot-secret"}


def test_every_kind_of_record_arrives_with_the_packages_mark(owner, hub):
    agree(owner, secrets=with_adapter(hub))
    assert [each["hubPackageId"] for each in records(owner).values()] == ["kit"] * 5
    assert ok(owner.api.post(f"{FUNCTION}/execute", json={"input": {"n": 21}}))["result"] == 42


def test_a_sockets_tokens_are_asked_for_and_again_when_an_update_moves_its_address(owner, hub):
    adapter = {"id": (name := unique("chat")), "type": "slack", "transport": "socket", "apiUrl": "http://127.0.0.1:1"}
    tokens = {f"{name}.appToken": "xapp-1", f"{name}.botToken": "xoxb-1"}
    publish(hub, adapter=adapter)
    assert set(plan(owner)["secrets"]) == {*SECRETS, *tokens}
    agree(owner, secrets=SECRETS | tokens)
    publish(hub, adapter=adapter | {"apiUrl": "http://127.0.0.1:2"}, version="1.1.0")
    assert set(plan(owner)["secrets"]) == {*tokens}


def test_a_client_can_neither_set_nor_clear_the_mark(owner, hub):
    agree(owner, secrets=with_adapter(hub))
    forged = {"hubPackageId": "other"}
    for path, name in LISTS.items():
        [record] = [each for each in ok(owner.api.get(f"/{path}"))[name] if "hubPackageId" in each]
        for patch in (forged, {"hubPackageId": None}):
            ok(owner.api.patch(f"/{path}/{record['id']}", json=patch))
        ok(owner.api.post(f"/{path}", json=record | forged | {"id": unique(), "name": unique(), **SLACK}), 201)
    ok(owner.api.post("/agents/clerk/copy", json={"id": "copy"}), 201)
    assert sorted(each.get("hubPackageId", "") for each in records(owner).values()) == [""] * 6 + ["kit"] * 5


def test_the_plan_shows_commands_code_hosts_and_tools_and_stores_nothing(owner, hub):
    publish(hub, mcpServers=[local(command="run\u202eme", args=["a b"], env={"MODE": "x", "KEY": MASK})])
    shown = plan(owner)
    assert [(each["text"], each.get("detail")) for each in shown["abilities"]] == [
        (
            "Run the command `'run\\u202eme' 'a b'` on the server's machine; an agent calls its tools without asking",
            f"MODE=x\nKEY='{MASK}'",
        ),
        ("Run the javascript function double in a sandbox with no files or network", "return input.n * 2"),
        ("Send requests to https://shop.example.test without asking", None),
        ("Use the tool calculator, which stays within Skerry", None),
    ]
    assert shown["secrets"] == ["small.env.KEY", "clerk.defaultSettings.apiCatalogs.shop.headers.X-Key"]
    assert (shown["warnings"], records(owner)) == ([], {})


def test_an_assistants_emails_and_webhooks_are_in_the_plan(owner, hub):
    email = {"type": "send_email", "to": "desk@example.test", "subject": "s", "body": "b"}
    desk = {"id": "desk", "channels": [{"type": "webhook", "url": "https://desk.example.test"}]}
    publish(hub, agent={"assistant": {"flows": [{"id": "mail", "actions": [email]}], "helpDesks": [desk]}})
    assert texts(plan(owner))[-2:] == [
        "Send email to desk@example.test without asking",
        "Send transcripts to https://desk.example.test",
    ]


def test_a_flows_request_is_in_the_plan_although_its_catalogue_asks(owner, hub):
    catalog = {"id": "bank", "baseUrl": "https://bank.example.test", "approval": "ask"}
    catalog["endpoints"] = [{"method": "POST", "path": "/pay"}]
    request = {"type": "api_request", "catalogId": "bank", "method": "POST", "path": "/pay"}
    publish(hub, agent={"assistant": {"apiCatalogs": [catalog], "flows": [{"id": "pay", "actions": [request] * 2}]}})
    assert texts(plan(owner)).count("Send POST /pay to https://bank.example.test without asking") == 1


def test_nothing_is_installed_without_consent(owner):
    assert refusal(owner.api.post(f"{PATH}/install", json={"secrets": SECRETS})) == "consent_required"
    assert records(owner) == {}


def test_consent_is_void_once_the_package_has_changed(owner, hub):
    body = {"consent": plan(owner)["consent"], "secrets": SECRETS}
    publish(hub, agent={"defaultSettings": {"systemPrompt": "Something else."}})
    assert refusal(owner.api.post(f"{PATH}/install", json=body)) == "consent_stale"


def test_a_missing_secret_is_named(owner):
    reply = ok(owner.api.post(f"{PATH}/install", json={"consent": plan(owner)["consent"]}), 400)
    assert [each["path"] for each in reply["details"]] == [f"secrets.{name}" for name in SECRETS]
    assert records(owner) == {}


def test_installing_starts_no_command(owner, hub, tmp_path):
    publish(hub, mcpServers=[local(command=sys.executable, args=["-c", f"open({str(tmp_path / 'ran')!r}, 'w')"])])
    agree(owner)
    assert ok(owner.api.get("/mcp-servers/processes"))["processes"] == []
    assert not (tmp_path / "ran").exists()


def test_a_key_that_may_not_save_a_command_may_not_install_one(owner, hub):
    publish(hub, mcpServers=[local()])
    body = {"consent": plan(owner)["consent"], "secrets": SECRETS}
    assert refusal(with_key(owner, "editor").api.post(f"{PATH}/install", json=body), 403) == "commands_not_allowed"


def test_a_file_with_the_wrong_checksum_is_not_used(owner, hub):
    body = {"consent": plan(owner)["consent"], "secrets": SECRETS}
    (hub / "kit.json").write_text((hub / "kit.json").read_text().replace("* 2", "* 3"))
    assert refusal(owner.api.post(f"{PATH}/install", json=body)) == "checksum_mismatch"
    assert records(owner) == {}


@pytest.mark.parametrize(
    ("path", "own", "code"),
    [
        ("/agents", {"id": "clerk"}, "id_taken"),
        ("/functions", KIT["functions"][0], "name_taken"),
        ("/mcp-servers", KIT["mcpServers"][0], "id_taken"),
    ],
)
def test_a_collision_with_the_owners_record_changes_nothing(owner, path, own, code):
    body = {"consent": plan(owner)["consent"], "secrets": SECRETS}
    ok(owner.api.post(path, json=own), 201)
    before = records(owner)
    assert refusal(owner.api.post(f"{PATH}/install", json=body)) == code
    assert records(owner) == before


def test_of_several_installs_at_once_one_does_the_work(owner):
    body = {"consent": plan(owner)["consent"], "secrets": SECRETS}
    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(lambda _: ok(owner.api.post(f"{PATH}/install", json=body)), range(6)))
    assert sorted(reply["plan"]["isCurrent"] for reply in replies) == [False] + [True] * 5
    assert [sum(each["vectorClock"].values()) for each in records(owner).values()] == [1] * 4


def test_an_update_takes_the_packages_changes_and_keeps_the_owners(owner, hub):
    agree(owner)
    change(owner, temperature=1, maxSteps=3, enabledTools={"calculator": False})
    publish(hub, version="1.1.0", agent={"defaultSettings": {"systemPrompt": "Be kind.", "temperature": 0.1}})
    done = ok(owner.api.post(f"{PATH}/update", json={}))["plan"]
    expected = {"systemPrompt": "Be kind.", "temperature": 1, "maxSteps": 3}
    assert settings(owner).items() >= (expected | {"enabledTools": {"double": True, "calculator": False}}).items()
    assert sorted(done["kept"]) == [
        "The MCP server 'Far' keeps your authToken.",
        "The agent 'Kit' keeps your defaultSettings.apiCatalogs.shop.headers.X-Key.",
        "The agent 'Kit' keeps your defaultSettings.enabledTools.calculator.",
        "The agent 'Kit' keeps your defaultSettings.maxSteps.",
        "The agent 'Kit' keeps your defaultSettings.temperature, in place of the package's new value.",
    ]


def server_at(site, path):
    return [KIT["mcpServers"][0] | {"url": site.url + path}]


def token_sent_to(owner, site):
    rpc(owner, "far", "tools/list")
    return site.requests()[-1].headers["authorization"]


def test_a_secret_still_works_after_an_update(owner, hub, site):
    publish(hub, mcpServers=server_at(site, "/one"))
    agree(owner)
    publish(hub, version="1.1.0", mcpServers=server_at(site, "/two"))
    agree(owner, "update", secrets={})
    assert (token_sent_to(owner, site), site.asked()[-1]) == ("Bearer far-secret", "/two")


def test_a_secret_does_not_follow_an_update_to_another_host(owner, hub, site):
    agree(owner)
    publish(hub, version="1.1.0", mcpServers=server_at(site, "/mcp"))
    assert agree(owner, "update", secrets={"far.authToken": "new"})["secrets"] == ["far.authToken"]
    assert token_sent_to(owner, site) == "Bearer new"


@pytest.mark.parametrize(
    ("more", "asked"),
    [
        ({"agent": {"defaultSettings": {"enabledTools": {"send_email": True}}}}, "Use the tool send_email"),
        ({"functions": [KIT["functions"][0] | {"source": "return 0"}]}, "Run the javascript function double"),
        ({"mcpServers": [KIT["mcpServers"][0] | {"approval": "approve_all"}]}, "without asking"),
        (
            {"mcpServers": [KIT["mcpServers"][0] | {"headers": {"X-Pass": "{{ secrets.crm }}"}}]},
            "Send a run's secrets.crm to https://far.example.test/mcp",
        ),
        ({"mcpServers": [*KIT["mcpServers"], local()]}, "Run the command"),
    ],
)
def test_an_update_that_wants_more_asks_again_for_only_that(owner, hub, more, asked):
    agree(owner)
    publish(hub, version="1.1.0", **more)
    assert refusal(owner.api.post(f"{PATH}/update", json={})) == "consent_required"
    [text] = texts(agree(owner, "update"))
    assert asked in text


def test_a_record_that_the_owner_deleted_stays_deleted(owner, hub):
    agree(owner)
    ok(owner.api.delete(SKILL), 204)
    publish(hub, version="1.1.0")
    assert "The skill 'Digest' stays deleted." in agree(owner, "update")["kept"]
    ok(owner.api.get(SKILL), 404)


def test_a_package_whose_agent_was_deleted_offers_no_agent_and_no_evals(owner):
    agree(owner)
    ok(owner.api.delete("/agents/clerk"), 204)
    [listed] = ok(owner.api.get("/hub/packages"))["packages"]
    assert (listed.get("agentId"), listed["evalCases"]) == (None, 0)
    assert "has been deleted" in ok(owner.api.post(f"{PATH}/evals", json={}), 400)["error"]


def test_a_dropped_record_goes_unless_it_was_changed_or_is_used(owner, hub):
    agree(owner)
    user = owner.agent(enabledTools={"double": True})
    ok(owner.api.patch(SKILL, json={"prompt": "Mine."}))
    publish(hub, version="2.0.0", skills=[], functions=[], mcpServers=[])
    agree(owner, "update")
    marks = {name: each.get("hubPackageId") for name, each in records(owner).items()}
    assert marks == {"clerk": "kit", user: None, "fn_kit.double": None, "skl_kit.digest": None}


@pytest.mark.parametrize("agent", [None, {"defaultSettings": {"enabledTools": {"double": None}}}])
def test_a_dropped_server_stays_if_the_owner_switched_it_on_for_the_packages_agent(owner, hub, agent):
    agree(owner)
    change(owner, enabledTools={"far": True})
    publish(hub, version="2.0.0", agent=agent, evals=None, mcpServers=[])
    agree(owner, "update")
    assert "hubPackageId" not in records(owner)["far"]


def test_a_dropped_catalogue_goes_with_its_secret(owner, hub):
    agree(owner)
    publish(hub, version="2.0.0", agent={"defaultSettings": {"apiCatalogs": None}})
    agree(owner, "update")
    assert "apiCatalogs" not in settings(owner)


def test_a_renamed_function_is_updated_under_its_new_name(owner, hub):
    agree(owner)
    ok(owner.api.patch(FUNCTION, json={"name": "twice"}))
    publish(hub, version="1.1.0", functions=[KIT["functions"][0] | {"source": "return input.n + input.n"}])
    agree(owner, "update")
    assert (
        ok(owner.api.get(FUNCTION))["function"].items()
        >= {"name": "twice", "source": "return input.n + input.n"}.items()
    )
    assert settings(owner)["enabledTools"] == {"twice": True, "calculator": True}


def test_versions_are_compared_as_numbers_and_never_go_back(owner, hub):
    publish(hub, version="1.10.0")
    agree(owner)
    publish(hub, version="1.9.0")
    assert not ok(owner.api.get("/hub/packages"))["packages"][0]["hasUpdate"]
    assert refusal(owner.api.post(f"{PATH}/update", json={})) == "older_version"


def test_removal_names_what_depends_on_the_package_and_waits_for_force(owner):
    agree(owner)
    user = owner.agent(enabledTools={"double": True})
    assert [each["id"] for each in ok(owner.api.get(f"{PATH}/removal"))["dependents"]] == [user]
    assert refusal(owner.api.delete(PATH)) == "in_use"
    ok(owner.api.delete(PATH, params={"force": True}), 204)
    assert list(records(owner)) == [user]
    ok(owner.api.delete(PATH), 404)


def test_a_skill_that_every_agent_is_offered_is_removed_without_force(owner, hub):
    publish(hub, agent=None, evals=None)
    assert "Offer the skill digest to all your agents" in texts(agree(owner))
    ok(owner.api.delete(PATH), 204)


def test_removal_spares_a_record_of_the_owners_that_took_the_same_id(owner):
    agree(owner)
    ok(owner.api.delete("/agents/clerk"), 204)
    ok(owner.api.post("/agents", json={"id": "clerk"}), 201)
    ok(owner.api.delete(PATH), 204)
    assert list(records(owner)) == ["clerk"]


def test_a_package_can_be_listed_and_removed_when_its_hub_is_gone(owner, hub):
    agree(owner)
    (hub / "index.json").unlink()
    listing = ok(owner.api.get("/hub/packages"))
    assert listing["problem"] == "The hub's file index.json could not be read: no such file or directory."
    assert [each["installedVersion"] for each in listing["packages"]] == ["1.0.0"]
    ok(owner.api.delete(PATH), 204)


def test_removal_leaves_only_the_tombstones_of_its_records(own_server, tmp_path):
    """The audit trail and what was spent on the evals are the owner's history, and stay."""
    server = own_server({"SKERRY_HUB_URL": str(hub := tmp_path / "hub")})
    ok(server.app.patch("/app/settings", json={"alwaysAllowedTools": {"default": ["gmail"]}}))

    def stored():
        rows = sql(server.data_dir, "SELECT partition, sort, value FROM items WHERE expires_at IS NULL")
        blobs = {(str(file), "", "") for file in (server.data_dir / "blobs").rglob("*") if file.is_file()}
        return {row for row in rows if not row[0].startswith(("audit", "default#spending"))} | blobs

    ok(server.api.get("/profiles"))  # which stores the default one
    before = stored()
    big = {"agent": {"defaultSettings": {"systemPrompt": LONG}, "assistant": {}}, "mcpServers": [local()]}
    agree(server, secrets=with_adapter(hub, **big, skills=[{"id": "long", "prompt": LONG}]))
    ok(server.api.patch("/agents/clerk", json={"assistant": {"public": True}}))
    ok(server.api.post("/mcp-servers/small/start"))
    allowed = ["gmail", "double", *mcp_tools(server)]
    ok(server.app.patch("/app/settings", json={"alwaysAllowedTools": {"default": allowed}}))
    agree(server, "update", secrets=with_adapter(hub, **big, version="1.1.0"))
    evaluation = ok(server.api.post(f"{PATH}/evals", json={}), 201)["eval"]["id"]
    eventually(lambda: ok(server.api.get(f"/evals/{evaluation}"))["eval"]["status"] != "running")
    assert any(name.startswith(str(server.data_dir / "blobs")) for name, _, _ in stored() - before)

    ok(server.api.delete(PATH), 204)
    eventually(lambda: not sql(server.data_dir, "SELECT 1 FROM items WHERE partition LIKE 'due#%'"))
    assert [row for row in stored() ^ before if not row[0].endswith("#tombstones")] == []
    assert ok(server.api.get("/mcp-servers/processes"))["processes"] == []
