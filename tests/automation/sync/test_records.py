"""Agents, skills and functions, and what happens when both sides change one."""

import json
import shutil

import pytest

from tests.support.keys import with_key
from tests.support.server import ok
from tests.support.syncing import edit_skill, listed, new_skill, prompts, sync

DOUBLE = {"name": "double", "language": "python", "source": "result = 2"}
PACKAGE = "/hub/packages/meeting-actions"


def status(client):
    return ok(client.api.get("/sync"))["sync"]


@pytest.fixture
def skill(embedded, other):
    """One that both have."""
    skill_id = new_skill(embedded, "first")
    sync(embedded, other)
    return skill_id


@pytest.fixture
def copy(embedded, other, skill):
    """What a conflict over that skill leaves."""
    edit_skill(embedded, skill, "earlier")
    edit_skill(other, skill, "later")
    assert sync(embedded, other)["conflicts"] == 1
    [conflict] = status(embedded)["conflicts"]
    return conflict


def test_each_side_gets_what_the_other_made_and_a_second_sync_does_nothing(embedded, other):
    agent = embedded.agent(systemPrompt="Be brief. é☃")
    new_skill(other, "Rhyme.")
    function = ok(other.api.post("/functions", json=DOUBLE), 201)["function"]
    assert sync(embedded, other) == {"there": 1, "here": 2}
    assert ok(other.api.get(f"/agents/{agent}"))["agent"]["defaultSettings"]["systemPrompt"] == "Be brief. é☃"
    assert prompts(embedded) == ["Rhyme."]
    assert ok(embedded.api.get(f"/functions/{function['id']}"))["function"]["source"] == DOUBLE["source"]
    assert sync(other, embedded) == {}


def test_an_edit_and_a_deletion_pass_through_a_middle_installation(embedded, other, third, skill):
    sync(other, third)
    edit_skill(third, skill, "second")
    sync(other, third)
    assert sync(embedded, other) == {"here": 1}
    ok(embedded.api.delete(f"/skills/{skill}"), 204)
    sync(embedded, other)
    sync(third, other)
    assert prompts(third) == []


def test_the_later_edit_keeps_the_id_and_the_earlier_becomes_a_copy(embedded, other, skill, copy):
    for client in (embedded, other):
        by_id = {each["id"]: each["prompt"] for each in listed(client, "skills")}
        assert by_id == {skill: "later", copy["id"]: "earlier"}
    assert (copy["copyOf"], copy["name"]) == (skill, "Brief (conflict copy)")
    assert status(other)["conflicts"] == [copy]
    assert status(other)["lastSyncs"][0]["conflicts"] == 1


def test_editing_a_copy_settles_the_conflict_on_both_sides(embedded, other, copy):
    edit_skill(embedded, copy["id"], "kept")
    assert status(embedded)["conflicts"] == []
    sync(embedded, other)
    assert status(other)["conflicts"] == []


def test_a_deleted_copy_stays_deleted(embedded, other, copy):
    ok(other.api.delete(f"/skills/{copy['id']}"), 204)
    sync(embedded, other)
    assert prompts(embedded) == prompts(other) == ["later"]


def test_the_same_edit_on_both_sides_is_no_conflict(embedded, other, skill):
    for client in (embedded, other):
        edit_skill(client, skill, "alike")
    assert sync(embedded, other) == {}


def test_one_sync_gives_records_that_are_alike_a_common_history(embedded, other):
    for client in (embedded, other):
        function = ok(client.api.post("/functions", json=DOUBLE), 201)["function"]["id"]
    sync(embedded, other)
    ok(other.api.delete(f"/functions/{function}"), 204)
    assert sync(embedded, other) == {"here": 1}
    assert listed(embedded, "functions") == []


def test_an_edit_beats_a_later_deletion(embedded, other, skill):
    edit_skill(embedded, skill, "wanted")
    ok(other.api.delete(f"/skills/{skill}"), 204)
    assert sync(other, embedded)["conflicts"] == 1
    assert prompts(embedded) == prompts(other) == ["wanted"]


def test_a_renamed_function_keeps_its_id_and_its_agents(embedded, other):
    function = ok(embedded.api.post("/functions", json=DOUBLE), 201)["function"]["id"]
    agent = embedded.agent(enabledTools={"double": True})
    sync(embedded, other)
    ok(embedded.api.patch(f"/functions/{function}", json={"name": "twice"}))
    sync(embedded, other)
    assert [(each["id"], each["name"]) for each in listed(other, "functions")] == [(function, "twice")]
    assert ok(other.api.get(f"/agents/{agent}"))["agent"]["defaultSettings"]["enabledTools"] == {"twice": True}


def test_a_package_brings_its_skills_and_none_of_its_triggers(embedded, other, model, marker):
    package = {"agent": {"id": "poet"}, "skills": [{"id": "haiku", "prompt": "Haiku rules"}, {"prompt": "No id"}]}
    ok(embedded.api.post("/agents/import", json={"package": {"$schema": "caiioo.agent.package/v1", **package}}), 201)
    trigger = {"name": "Builds", "kind": "webhook", "modeId": "poet", "prompt": "Go"}
    ok(embedded.api.post("/triggers", json=trigger), 201)
    assert sync(embedded, other) == {"there": 1}
    other.ask(marker, agentId="poet")
    assert "Haiku rules" in model.requests(marker)[0].system
    assert listed(other, "triggers") == []
    assert sync(embedded, other, threads=False) == {}


def test_a_hub_package_arrives_unmarked_and_keeps_its_marks_when_edits_come_back(embedded, other):
    def marks(client):
        found = [each for route in ("agents", "functions") for each in listed(client, route)]
        return [each.get("hubPackageId") for each in found if each.get("source") != "builtin"]

    consent = ok(embedded.api.get(f"{PACKAGE}/plan"))["plan"]["consent"]
    embedded.api.post(f"{PACKAGE}/install", json={"consent": consent}).raise_for_status()
    sync(embedded, other)
    [function] = listed(other, "functions")
    ok(other.api.patch(f"/functions/{function['id']}", json={"description": "Mine."}))
    ok(other.api.patch("/agents/meeting-actions", json={"defaultSettings": {"temperature": 1}}))
    assert sync(embedded, other) == {"here": 2}
    assert (marks(embedded), marks(other)) == (["meeting-actions"] * 2, [None] * 2)
    ok(embedded.api.delete(PACKAGE), 204)
    sync(embedded, other)
    assert marks(other) == []


def test_more_records_than_one_request_holds_all_arrive(embedded, other, monkeypatch):
    monkeypatch.setattr("skerry.local.api_client.PAGE", 7)
    monkeypatch.setattr("skerry.local.syncing.MOST_PARCELS", 10)
    for number in range(45):
        new_skill(embedded, f"number {number}")
    assert sync(embedded, other) == {"there": 45}
    assert prompts(other) == prompts(embedded)


@pytest.mark.parametrize(
    ("content", "cause"),
    [("{", "not valid JSON"), ("{}", "prompt"), (json.dumps({"prompt": "another"}), "does not match its digest")],
)
def test_a_bad_parcel_is_refused_and_the_next_is_stored(embedded, other, content, cause):
    skill = new_skill(embedded, "sound")
    [parcel] = ok(embedded.api.post("/sync/export", json={"records": [{"kind": "skill", "id": skill}]}))["parcels"]
    bad, good = ok(other.api.post("/sync/import", json={"parcels": [parcel | {"content": content}, parcel]}))[
        "receipts"
    ]
    assert (bad["outcome"], good["outcome"]) == ("refused", "created")
    assert cause in bad["notes"][0]


def test_the_audit_trail_names_what_arrived(embedded, other, skill):
    entries = ok(other.app.get("/app/audit", params={"profileId": other.api.headers["X-Profile-Id"]}))["entries"]
    assert ("sync_created_skill", skill) in [(entry["action"], entry.get("targetId")) for entry in entries]


def test_an_editors_key_is_enough(embedded, other):
    new_skill(embedded, "first")
    assert sync(embedded, with_key(other, "editor")) == {"there": 1}


def test_a_deletion_in_a_copied_folder_holds_only_after_the_first_sync(own_server, tmp_path):
    original = own_server()
    early, late = (new_skill(original, prompt) for prompt in ("early", "late"))
    original.stop()
    copied = own_server(data_dir=shutil.copytree(original.data_dir, tmp_path / "copied"))
    ok(original.start().api.delete(f"/skills/{early}"), 204)
    assert sync(original, copied) == {"here": 1}
    assert prompts(original) == ["early", "late"]
    for skill in (early, late):
        ok(original.api.delete(f"/skills/{skill}"), 204)
    assert sync(original, copied) == {"there": 2}
    assert prompts(copied) == []


def test_a_restored_copy_shares_the_node_id_and_loses_no_edit(own_server, tmp_path):
    original = own_server()
    edited, stale, gone = (new_skill(original, prompt) for prompt in ("first", "stale", "gone"))
    ok(original.api.get("/sync/versions"))
    assert original.cli("backup", tmp_path / "backup.zip").returncode == 0
    assert original.cli("restore", tmp_path / "backup.zip", "--data-dir", tmp_path / "restored").returncode == 0
    for prompt in ("second", "third"):
        edit_skill(original, edited, prompt)
        ok(original.api.get("/sync/versions"))
    edit_skill(original, stale, "fresh")
    ok(original.api.delete(f"/skills/{gone}"), 204)

    restored = own_server(data_dir=tmp_path / "restored")
    assert status(restored)["installationId"] == status(original)["installationId"]
    edit_skill(restored, edited, "made on the copy")
    assert sync(original, restored)["conflicts"] == 1
    assert prompts(original) == prompts(restored) == ["fresh", "made on the copy", "third"]
