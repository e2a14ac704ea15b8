import numpy as np
import pytest

from chalicelib.assistant.insights import group_similar
from tests.support.assistants import BILLING, HOURS, IDENTITY_SECRET, REFUND, Visitor, message, new_assistant, signed
from tests.support.knowledge import new_base
from tests.support.server import ok

VOUCHERS = {"id": "vouchers", "question": "Do you sell gift vouchers?", "answer": "Yes."}


@pytest.fixture
def shop(embedded):
    block = {"flows": [REFUND], "faqs": [HOURS], "helpDesks": [BILLING], "defaultActions": [message("Default.")]}
    return new_assistant(embedded, public=True, identitySecret=IDENTITY_SECRET, messagesPerMinute=100, **block)


def insights(client, agent, **params):
    return ok(client.api.get(f"/agents/{agent}/insights", params=params))["insights"]


def grouped(client, agent):
    return [[question["text"] for question in group["questions"]] for group in insights(client, agent)["groups"]]


def test_an_assistant_with_no_conversation_has_no_shares(embedded, shop):
    found = insights(embedded, shop)
    assert (found["conversations"], found["answered"], found["groups"]) == (0, {"count": 0, "share": None}, [])


def test_conversations_and_questions_are_counted(embedded, shop, receiver):
    desk = {"id": "desk", "channels": [{"type": "webhook", "url": receiver.url}]}
    ok(embedded.api.patch(f"/agents/{shop}", json={"assistant": {"helpDesks": [desk]}}))
    ada, bob = Visitor(embedded, shop), Visitor(embedded, shop)
    ada.rate(ada.say("refund"), "up")
    ada.say("When are you open?")
    bob.rate(bob.say("Do you sell gift vouchers?"), "down")
    bob.say("refund")
    bob.say("I want to talk to a person")
    bob.hand_over("desk")
    found = insights(embedded, shop)
    assert (found["conversations"], found["questions"]) == (2, 4)
    assert [found[name]["share"] for name in ("answered", "handedOver", "rated", "liked")] == [1, 0.5, 0.5, 0.5]


def test_a_question_with_no_support_is_missed(embedded):
    agent = new_assistant(embedded, {"knowledgeBaseIds": [new_base(embedded)]}, public=True)
    Visitor(embedded, agent).say("Do you repair bicycles?")
    found = insights(embedded, agent)
    assert (found["answered"]["share"], found["groups"][0]["questions"][0]["unanswered"]) == (0, True)


def test_with_no_embeddings_questions_are_grouped_by_their_words(embedded, shop):
    visitor = Visitor(embedded, shop)
    for text in ("Is there parking?", "Do you sell gift vouchers?", "do you sell a gift voucher"):
        visitor.rate(visitor.say(text), "down")
    assert grouped(embedded, shop) == [
        ["do you sell a gift voucher", "Do you sell gift vouchers?"],
        ["Is there parking?"],
    ]


def test_a_group_begins_with_its_most_typical_row_and_chains_no_further():
    angles = np.radians([180, 0, 40, 20, 85])
    assert [group[0] for group in group_similar(np.stack([np.cos(angles), np.sin(angles)], 1))] == [3, 0, 4]


def test_a_period_leaves_earlier_questions_out(embedded, shop):
    Visitor(embedded, shop).say("refund")
    assert insights(embedded, shop, since="2999-01-01T00:00:00Z")["questions"] == 0


@pytest.mark.parametrize(
    ("route", "body"), [("faqs", VOUCHERS), ("flows/refund/examples", {"examples": [VOUCHERS["question"]]})]
)
def test_a_question_that_was_taught_is_no_longer_listed(embedded, shop, route, body):
    visitor = Visitor(embedded, shop)
    visitor.rate(visitor.say(VOUCHERS["question"]), "down")
    assert embedded.api.post(f"/agents/{shop}/{route}", json=body).is_success
    assert grouped(embedded, shop) == []


def test_a_disliked_faq_stays_listed(embedded, shop):
    visitor = Visitor(embedded, shop)
    visitor.rate(visitor.say(HOURS["question"]), "down")
    assert grouped(embedded, shop) == [[HOURS["question"]]]


def test_an_added_faq_answers_and_the_secrets_stay(embedded, shop):
    ok(embedded.api.post(f"/agents/{shop}/faqs", json=VOUCHERS), 201)
    assert Visitor(embedded, shop, identity=signed("ada")).say(VOUCHERS["question"])["content"] == "Yes."


def test_an_faq_cannot_take_anothers_id(embedded, shop):
    assert ok(embedded.api.post(f"/agents/{shop}/faqs", json=HOURS), 400)["details"][0]["path"] == "id"


def test_an_example_is_added_once(embedded, shop):
    for _ in range(2):
        saved = ok(embedded.api.post(f"/agents/{shop}/flows/refund/examples", json={"examples": ["a", "a"]}))
    assert saved["agent"]["assistant"]["flows"][0]["examples"] == ["a"]


@pytest.mark.parametrize("erased", ["visitor", "user", "thread"])
def test_erasure_takes_questions_and_comments_away(embedded, shop, erased):
    ada = Visitor(embedded, shop, identity=signed("ada"))
    ada.rate(ada.say("Where is my parcel?"), "down", comment="Useless")
    [question] = insights(embedded, shop)["groups"][0]["questions"]
    if erased == "thread":
        embedded.api.delete(f"/threads/{question['threadId']}").raise_for_status()
        embedded.api.post("/threads/trash/empty").raise_for_status()
    else:
        embedded.api.delete(f"/{erased}s/ada").raise_for_status()
    assert (grouped(embedded, shop), ok(embedded.api.get("/runs?rating=down"))["runs"]) == ([], [])
