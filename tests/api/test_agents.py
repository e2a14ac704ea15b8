from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.server import ok

RESEARCHER = {
    "id": "researcher",
    "branding": {"name": "Researcher", "description": "Looks things up"},
    "defaultSettings": {"systemPrompt": "Be exact.", "enabledTools": {"calculator": True}, "temperature": 0.5},
    "settingLevels": {"model": None, "deep": [1, {"a": "b"}]},
}


@pytest.fixture
def researcher(skerry):
    return ok(skerry.api.post("/agents", json=RESEARCHER | {"source": "builtin", "vectorClock": {"x": 9}}), 201)[
        "agent"
    ]


def test_an_agent_is_stored_as_given_and_listed_after_the_built_in_ones(skerry, researcher):
    assert researcher.items() >= RESEARCHER.items() and list(researcher["vectorClock"].values()) == [1]
    assert ok(skerry.api.get("/agents/researcher"))["agent"] == researcher
    listed = [(agent["id"], agent["source"]) for agent in ok(skerry.api.get("/agents"))["agents"]]
    assert listed == [
        ("general", "builtin"),
        ("shopping", "builtin"),
        ("workplace", "builtin"),
        ("researcher", "custom"),
    ]


def test_a_patch_merges_and_null_removes(skerry, researcher):
    patch = {"id": "other", "defaultSettings": {"temperature": None, "enabledTools": {"slow": True}}}
    agent = ok(skerry.api.patch("/agents/researcher", json=patch))["agent"]
    assert agent["defaultSettings"] == {"systemPrompt": "Be exact.", "enabledTools": {"calculator": True, "slow": True}}
    assert (agent["id"], agent["settingLevels"]) == ("researcher", RESEARCHER["settingLevels"])
    assert list(agent["vectorClock"].values()) == [2]


@pytest.mark.parametrize("settings", [{"maxSteps": 0}, {"model": "nobody/x"}, {"fallbackModels": ["x"]}, "text"])
def test_a_bad_patch_changes_nothing(skerry, researcher, settings):
    error = ok(skerry.api.patch("/agents/researcher", json={"defaultSettings": settings}), 400)
    assert error["details"][0]["path"].startswith("defaultSettings")
    assert ok(skerry.api.get("/agents/researcher"))["agent"] == researcher


def test_concurrent_patches_all_take_effect(skerry, researcher):
    def patch(n):
        return skerry.api.patch("/agents/researcher", json={"defaultSettings": {"variables": {f"v{n}": n}}})

    with ThreadPoolExecutor(12) as pool:
        assert {reply.status_code for reply in pool.map(patch, range(12))} == {200}
    agent = ok(skerry.api.get("/agents/researcher"))["agent"]
    assert agent["defaultSettings"]["variables"] == {f"v{n}": n for n in range(12)}
    assert list(agent["vectorClock"].values()) == [13]


def test_if_match_refuses_a_stale_write(skerry, researcher):
    first = {"If-Match": skerry.api.get("/agents/researcher").headers["etag"]}
    second = {"If-Match": skerry.api.patch("/agents/researcher", json={}, headers=first).headers["etag"]}
    ok(skerry.api.patch("/agents/researcher", json={}, headers=first), 412)
    ok(skerry.api.delete("/agents/researcher", headers=first), 412)
    ok(skerry.api.delete("/agents/researcher", headers=second), 204)


def test_an_id_is_taken_until_deleted_and_its_clock_goes_on(skerry, researcher):
    for taken in ("researcher", "general", "import"):
        ok(skerry.api.post("/agents", json={"id": taken}), 409)
    ok(skerry.api.delete("/agents/researcher"), 204)
    ok(skerry.api.get("/agents/researcher"), 404)
    ok(skerry.api.delete("/agents/researcher"), 404)
    again = ok(skerry.api.post("/agents", json={"id": "researcher"}), 201)["agent"]
    assert again["branding"] == {"name": "researcher"} and list(again["vectorClock"].values()) == [3]


def test_built_in_agents_are_read_only(skerry):
    ok(skerry.api.patch("/agents/general", json={"branding": {"name": "Mine"}}), 403)
    ok(skerry.api.delete("/agents/general"), 403)


def test_an_agent_larger_than_a_table_item_is_kept_whole(skerry):
    prompt = "long prompt " * 100_000
    agent_id = skerry.agent(systemPrompt=prompt)
    agent = ok(skerry.api.patch(f"/agents/{agent_id}", json={"branding": {"name": "Long"}}))["agent"]
    assert agent["defaultSettings"]["systemPrompt"] == prompt
