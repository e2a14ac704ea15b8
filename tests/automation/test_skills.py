import json

import pytest

from tests.support.server import ok
from tests.support.vendors import Call, Say


def save(client, **fields):
    return ok(client.api.post("/skills", json=fields), 201)["skill"]


def test_a_skill_needs_only_a_prompt_and_is_changed_and_deleted(skerry):
    skill = save(skerry, prompt="Summarise this.")
    path = f"/skills/{skill['id']}"
    assert (skill["tags"], skill["isFavorite"]) == ([], False) and ok(skerry.api.get("/skills"))["skills"] == [skill]
    changed = ok(skerry.api.patch(path, json={"isFavorite": True, "tags": ["text"]}))["skill"]
    assert (changed["prompt"], changed["tags"], *changed["vectorClock"].values()) == ("Summarise this.", ["text"], 2)
    ok(skerry.api.patch(path, json={"prompt": None}), 400)
    ok(skerry.api.delete(path), 204)
    ok(skerry.api.get(path), 404)
    assert ok(skerry.api.post("/tools/use_skill/invoke", json={"input": {}}))["result"] == {"skills": []}


@pytest.mark.parametrize("fields", [{}, {"prompt": " \n"}, {"prompt": "x", "modes": "general"}])
def test_a_bad_skill_is_refused(embedded, fields):
    assert ok(embedded.api.post("/skills", json=fields), 400)["details"][0]["path"] in ("prompt", "modes")


def test_an_agent_sees_its_skills_by_name_and_reads_only_those(embedded, model, marker):
    save(embedded, prompt="Use 17 syllables.", displayName="Haiku", description="Writes a haiku")
    hidden = save(embedded, prompt="Haggle hard.", displayName="Haggle", modes=["shopping"])
    calls = [Call("use_skill", {"skill": "haiku"}), Call("use_skill", {"skill": hidden["id"]})]
    model.script(marker, Say(calls=calls), Say("Done"))
    embedded.ask(marker)
    first, second = model.requests(marker)
    assert "Writes a haiku" in first.system and "syllables" not in first.system and "Haggle" not in first.system
    found, refused = (message.text for message in second.messages[-2:])
    assert json.loads(found)["prompt"] == "Use 17 syllables." and "no skill" in refused


def test_an_agent_with_no_skill_or_with_the_tool_off_is_told_nothing(embedded, model, marker):
    save(embedded, prompt="Haggle hard.", modes=["shopping"])
    embedded.ask(marker, agentId=embedded.agent(systemPrompt="Be brief."))
    save(embedded, prompt="For all.")
    embedded.ask(marker, agentId=embedded.agent(systemPrompt="Be brief.", enabledTools={"use_skill": False}))
    assert [(seen.system, seen.tools) for seen in model.requests(marker)] == [("Be brief.", [])] * 2


def test_many_skills_do_not_flood_the_prompt_and_favourites_come_first(embedded, model, marker):
    for number in range(33):
        save(embedded, prompt=f"Skill {number}. " + "word " * 500, isFavorite=number == 32)
    embedded.ask(marker)
    system = model.requests(marker)[0].system
    assert system.index("Skill 32.") < system.index("Skill 0.") and "3 more" in system and len(system) < 9000
