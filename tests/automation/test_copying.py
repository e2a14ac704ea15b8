import pytest

from tests.support.assistants import IDENTITY_SECRET, Visitor, new_assistant, signed
from tests.support.knowledge import new_base
from tests.support.server import ok, unique


def copy(client, original, status=201, **choices):
    return ok(client.api.post(f"/agents/{original}/copy", json={"id": unique("copy"), **choices}), status)


@pytest.mark.parametrize(("skills", "expected"), [(True, {"Packaged", "Own", "Shared"}), (False, {"Shared"})])
def test_a_copy_has_the_skills_of_the_original_if_asked(embedded, skills, expected):
    package = {"$schema": "caiioo.agent.package/v1", "agent": {"id": "poet"}, "skills": [{"prompt": "Packaged"}]}
    ok(embedded.api.post("/agents/import", json={"package": package}), 201)
    for prompt, modes in [("Own", ["poet"]), ("Shared", None), ("Another's", ["general"])]:
        ok(embedded.api.post("/skills", json={"prompt": prompt, "modes": modes}), 201)
    made = copy(embedded, "poet", skills=skills)["agent"]["id"]
    assert {skill["prompt"] for skill in ok(embedded.api.post(f"/agents/{made}/export"))["skills"]} == expected


def test_copied_triggers_run_the_copy_and_are_disabled(embedded):
    daily = {"name": "Morning", "prompt": "A poem", "schedule": {"type": "daily", "time": "08:00"}, "modeId": "general"}
    ok(embedded.api.post("/triggers", json=daily), 201)
    made = copy(embedded, "general", triggers=True)["agent"]["id"]
    triggers = ok(embedded.api.get("/triggers"))["triggers"]
    assert [(each["modeId"], each["enabled"]) for each in triggers] == [("general", True), (made, False)]


def test_a_copy_is_not_public_and_has_no_secret(embedded):
    made = copy(embedded, new_assistant(embedded, public=True, identitySecret=IDENTITY_SECRET))["agent"]
    assert (made["assistant"]["public"], made["assistant"].get("identitySecret")) == (False, None)


def test_a_copy_has_the_secrets_if_asked(embedded):
    made = copy(embedded, new_assistant(embedded, identitySecret=IDENTITY_SECRET), secrets=True)["agent"]["id"]
    ok(embedded.api.patch(f"/agents/{made}", json={"assistant": {"public": True}}))
    assert Visitor(embedded, made, identity=signed("ada")).headers


def test_a_deleted_base_is_left_out_of_a_copy_with_a_warning(embedded):
    base = new_base(embedded)
    original = new_assistant(embedded, {"knowledgeBaseIds": [base]})
    embedded.api.delete(f"/knowledge/bases/{base}")
    [warning] = copy(embedded, original)["warnings"]
    assert base in warning


def test_a_copy_under_a_taken_id_changes_no_skill(embedded):
    ok(embedded.api.post("/skills", json={"prompt": "Own", "modes": ["general"]}), 201)
    assert copy(embedded, "general", 409, id=embedded.agent())["code"] == "id_taken"
    assert ok(embedded.api.get("/skills"))["skills"][0]["modes"] == ["general"]
