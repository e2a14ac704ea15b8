import json

import pytest

from tests.support.assistants import Visitor, new_assistant
from tests.support.knowledge import add, new_base
from tests.support.server import ok
from tests.support.users import as_user
from tests.support.vendors import Call, Say


def invoke(client, name, status=200, **given):
    return ok(client.api.post(f"/tools/{name}/invoke", json={"input": given}), status)


def test_an_agent_with_bases_has_the_tools_and_reaches_only_its_own_bases(embedded, model, marker):
    hours, prices, private = (new_base(embedded) for _ in range(3))
    opening = add(embedded, hours, "hours.md", "The shop opens at nine.", sourceUrl="https://example.com/hours")
    add(embedded, prices, "prices.md", "Everything that the shop sells costs a pound or two.")
    salaries = add(embedded, private, "salaries.md", "The shop pays well.")
    calls = [Call("search_knowledge", {"query": "shop opening"}), Call("read_source", {"documentId": salaries["id"]})]
    model.script(marker, *(Say(calls=[call]) for call in calls), Say("At nine."))

    run = embedded.ask(marker, agentId=embedded.agent(knowledgeBaseIds=[hours, prices]))

    assert all(words in model.requests(marker)[0].system for words in ("search_knowledge", "[source: name]"))
    searched, read = (one["content"] for one in embedded.messages(run["threadId"]) if one["role"] == "tool")
    best, other = json.loads(searched)["documents"]
    assert best == {
        "documentId": opening["id"],
        "name": "hours.md",
        "sourceUrl": "https://example.com/hours",
        "passages": [{"text": "The shop opens at nine.", "offset": 0}],
    }
    assert other["name"] == "prices.md"
    assert "There is no document" in read


def test_an_agent_with_no_base_finds_nothing_and_is_told_why(embedded, model, marker):
    add(embedded, new_base(embedded), "salaries.md", "The shop pays well.")
    model.script(marker, Say(calls=[Call("search_knowledge", {"query": "shop"})]), Say("Sorry."))
    run = embedded.ask(marker, agentId=embedded.agent(enabledTools={"search_knowledge": True}))
    assert "knowledgeBaseIds" in embedded.messages(run["threadId"])[2]["content"]


def test_windows_join_up_to_the_document_and_an_offset_leads_to_its_passage(embedded):
    text = " ".join(f"Sentence é{number} is here." for number in range(1000))
    document = add(embedded, new_base(embedded), "long.txt", text)
    read = ""
    while len(read) < len(text):
        read += invoke(embedded, "read_source", documentId=document["id"], offset=len(read))["result"]["content"]
    assert read == text
    passage = invoke(embedded, "search_knowledge", query="e777")["result"]["documents"][0]["passages"][0]
    assert "é777" in passage["text"] and text[passage["offset"] :].startswith(passage["text"])


@pytest.mark.parametrize(
    ("caller", "sees_it"), [("owner", True), ("acme", True), ("rival", False), (None, False), ("visitor", False)]
)
def test_a_groups_document_is_for_that_group_and_the_owner(embedded, model, marker, caller, sees_it):
    base = new_base(embedded)
    contract = add(embedded, base, "contract.md", "Discount: discount of forty percent.", groupId="acme")
    add(embedded, base, "terms.md", "There is no discount on sale items, whatever their price may be.")
    search = Call("search_knowledge", {"query": "discount", "limit": 1})
    model.script(marker, Say(calls=[search, Call("read_source", {"documentId": contract["id"]})]), Say("Done."))
    if caller == "visitor":
        Visitor(embedded, new_assistant(embedded, {"knowledgeBaseIds": [base]}, public=True)).say(marker)
    else:
        client = embedded if caller == "owner" else as_user(embedded, "ada", caller)
        client.ask(marker, agentId=embedded.agent(knowledgeBaseIds=[base]))

    told = str(model.requests(marker)[-1].messages)
    assert told.count("forty percent") == (2 if sees_it else 0)
    assert ("sale items" in told) != sees_it
