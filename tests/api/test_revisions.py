import shutil
from concurrent.futures import ThreadPoolExecutor

from tests.support.damage import sql
from tests.support.keys import with_key
from tests.support.server import ROOT, eventually, ok


def set_prompt(client, agent, prompt):
    return ok(client.api.patch(f"/agents/{agent}", json={"defaultSettings": {"systemPrompt": prompt}}))["agent"]


def revisions(client, agent, **params):
    return ok(client.api.get(f"/agents/{agent}/revisions", params=params))["revisions"]


def prompts(client, agent):
    return [(each["revision"], each["agent"]["defaultSettings"]["systemPrompt"]) for each in revisions(client, agent)]


def test_only_a_save_that_changes_something_makes_a_revision(skerry):
    agent = skerry.agent(systemPrompt="One.")
    assert [set_prompt(skerry, agent, text)["revision"] for text in ("One.", "Two.", "Two.", "x" * 50_000)] == [
        1,
        2,
        2,
        3,
    ]
    assert prompts(skerry, agent) == [(3, "x" * 50_000), (2, "Two."), (1, "One.")]


def test_saves_at_once_each_get_their_own_revision(embedded):
    agent = embedded.agent()
    with ThreadPoolExecutor(6) as threads:
        saved = list(threads.map(lambda n: set_prompt(embedded, agent, f"Try {n}."), range(6)))
    made = sorted((each["revision"], each["defaultSettings"]["systemPrompt"]) for each in saved)
    assert sorted(prompts(embedded, agent)) == [(1, ""), *made]


def test_a_revision_says_who_saved_it(embedded):
    agent, editor = embedded.agent(), with_key(embedded, "editor")
    set_prompt(editor, agent, "Two.")
    (latest,) = revisions(embedded, agent, limit=1)
    assert latest["actor"] == {"kind": "key", "keyId": editor.key["id"], "name": "Test editor", "role": "editor"}


def test_a_restore_is_the_next_revision_and_drops_what_came_later(embedded):
    agent = embedded.agent(systemPrompt="One.")
    ok(embedded.api.patch(f"/agents/{agent}", json={"defaultSettings": {"temperature": 1}, "assistant": {}}))
    restored = ok(embedded.api.post(f"/agents/{agent}/revisions/1/restore"))["agent"]
    assert (restored["revision"], "assistant" in restored, "temperature" in restored["defaultSettings"]) == (
        3,
        False,
        False,
    )
    assert ok(embedded.api.post(f"/agents/{agent}/revisions/1/restore"))["agent"]["revision"] == 3
    for number in ("0", "4", "two", "9" * 5000):
        ok(embedded.api.post(f"/agents/{agent}/revisions/{number}/restore"), 404)


def test_a_restored_assistant_keeps_off_what_it_had_off(embedded):
    ok(embedded.api.post("/agents", json={"id": "a", "assistant": {"noAnswerText": None, "routeByMeaning": None}}), 201)
    ok(embedded.api.patch("/agents/a", json={"assistant": None}))
    ok(embedded.api.post("/agents/a/revisions/1/restore"))
    restored, _, first = revisions(embedded, "a")
    assert restored["agent"] == first["agent"]


def test_a_revision_holds_no_secret_and_a_restore_keeps_todays(embedded):
    def catalogs(key):
        return {"apiCatalogs": [{"id": "shop", "baseUrl": "https://shop.test", "headers": {"X-Key": key}}]}

    agent = embedded.agent(**catalogs("first-secret"))
    assert (
        ok(embedded.api.patch(f"/agents/{agent}", json={"defaultSettings": catalogs("other-secret")}))["agent"][
            "revision"
        ]
        == 1
    )
    set_prompt(embedded, agent, "Two.")
    restored = ok(embedded.api.post(f"/agents/{agent}/revisions/1/restore"))["agent"]
    assert restored["defaultSettings"]["apiCatalogs"][0]["headers"] == {"X-Key": "********"}
    assert "-secret" not in str(revisions(embedded, agent))


def test_a_run_shows_its_revision_and_may_ask_for_one(embedded, model, marker):
    agent = embedded.agent(systemPrompt="Be brief.")
    set_prompt(embedded, agent, "Be long.")
    runs = [embedded.ask(marker, agentId=agent, **asked) for asked in ({}, {"agentRevision": 1})]
    assert [embedded.run(run["runId"])["agentRevision"] for run in runs] == [2, 1]
    assert ["Be brief." in str(request.body) for request in model.requests(marker)] == [False, True]
    assert "no revision 7" in ok(embedded.post_run(marker, agentId=agent, agentRevision=7), 404)["error"]
    body = {"agentId": agent, "agentRevision": 1, "input": {"message": "Hi."}}
    ok(embedded.api.post("/runs", json=body, headers={"X-User-Id": "ada"}), 403)


def test_an_agent_of_the_first_release_is_revision_one_and_its_revisions_go_with_it(own_server, tmp_path):
    server = own_server(data_dir=shutil.copytree(ROOT / "tests/stored/format-1/data", tmp_path / "data"))
    agent = next(each for each in ok(server.api.get("/agents"))["agents"] if each["source"] == "custom")
    first = [(1, agent["defaultSettings"]["systemPrompt"])]
    assert prompts(server, agent["id"]) == first
    set_prompt(server, agent["id"], "Two.")
    assert prompts(server, agent["id"]) == [(2, "Two."), *first]

    ok(server.api.delete(f"/agents/{agent['id']}"), 204)
    ok(server.api.post("/agents", json={"id": agent["id"]}), 201)
    assert prompts(server, agent["id"]) == [(1, "")]
    eventually(lambda: len(sql(server.data_dir, "SELECT 1 FROM items WHERE sort LIKE 'revision#%'")) == 1)
