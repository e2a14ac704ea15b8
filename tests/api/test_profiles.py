from tests.support.server import ok


def test_a_profile_shows_its_public_fields_only(skerry):
    profile = ok(skerry.api.get("/profiles/active"))["profile"]
    assert profile.keys() == {
        *("id", "name", "email", "avatarUrl", "tier", "accessibleModes", "license", "organization"),
        *("preferences", "onboardingComplete", "createdAt", "lastAccessedAt"),
    }
    assert profile in ok(skerry.api.get("/profiles"))["profiles"] and profile["preferences"] == {"timezone": "UTC"}


def test_a_time_zone_must_be_a_real_one(skerry):
    path = "/app/profiles/" + ok(skerry.api.get("/profiles/active"))["profile"]["id"]
    assert "IANA" in ok(skerry.app.patch(path, json={"preferences": {"timezone": "../Rome"}}), 400)["error"]
    wanted = {"timezone": "Europe/Rome", "theme": "dark"}
    assert ok(skerry.app.patch(path, json={"preferences": wanted}))["profile"]["preferences"] == wanted


def test_another_profiles_ids_are_not_found(skerry):
    agent_id = skerry.agent()
    run = skerry.ask("mine", agentId=agent_id)
    other = skerry.new_profile()
    thread, run_path = f"/threads/{run['threadId']}", f"/runs/{run['runId']}"
    for path in (f"/agents/{agent_id}", thread, f"{thread}/messages", run_path, f"{run_path}/events"):
        ok(other.api.get(path), 404)
    ok(other.api.post(f"{run_path}/cancel"), 404)
    ok(other.post_run("hi", threadId=run["threadId"]), 404)
    assert ok(other.api.get("/runs", params={"threadId": run["threadId"]})) == {"runs": []}
    ok(other.api.get("/agents", headers={"X-Profile-Id": "ghost"}), 404)


def test_switching_profile_changes_what_is_seen_and_a_run_stays_with_its_own(own_server):
    server = own_server()
    run = server.submit("before the switch")
    work = ok(server.app.post("/app/profiles", json={"name": "Work"}), 201)["profile"]
    ok(server.api.put("/profiles/active", json={"profileId": "ghost"}), 404)
    assert ok(server.api.put("/profiles/active", json={"profileId": work["id"]}))["profile"]["name"] == "Work"
    assert ok(server.api.get("/threads")) == {"threads": []}
    ok(server.api.put("/profiles/active", json={"profileId": "default"}))
    assert server.finished(run["runId"])["content"] == "echo: before the switch"
