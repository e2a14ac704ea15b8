import numpy as np
import pytest

from chalicelib.assistant.choices import Choice
from chalicelib.assistant.embeddings import ExampleRouter
from chalicelib.assistant.routers import only_asks_for_a_person, route_by_keywords
from chalicelib.resources.assistants import Assistant, Thresholds
from chalicelib.resources.scope import Scope
from tests.support.assistants import CLASSIFIER, HOURS, REFUND_TEXT, SHOP, message, new_assistant
from tests.support.server import text_of
from tests.support.vendors import Fail, Say


def flows(field, **phrases):
    listed = [{"id": name, field: given, "actions": [message("x")]} for name, given in phrases.items()]
    return Assistant.model_validate({"flows": listed})


def test_a_keyword_routed_flow_calls_no_model_and_changes_no_byte(skerry, model, marker):
    events = skerry.stream(f"A REFUND, please {marker}", agentId=new_assistant(skerry, **SHOP))
    end = events[-1]

    assert end["content"] == text_of(events) == REFUND_TEXT
    assert skerry.messages(events[0]["threadId"])[-1]["content"] == REFUND_TEXT
    assert (end["route"], end["sources"]) == ({"by": "keywords", "flowId": "refund"}, [])
    assert end["actionResults"] == [{"type": "message", "ok": True}]
    assert model.requests(marker) == []


def test_keywords_also_find_an_faq_a_person_or_nothing(embedded):
    agent = new_assistant(embedded, **SHOP)
    faq, person, other = (embedded.ask(text, agentId=agent) for text in ("when are you open", "Talk to a human!", "hm"))

    assert (faq["content"], faq["route"]) == (HOURS["answer"], {"by": "keywords", "faqId": "hours"})
    assert faq["sources"] == [{"name": HOURS["question"], "type": "faq", "id": "hours"}]
    assert [channel["helpDeskId"] for channel in person["escalation"]["channels"]] == ["billing", "sales"]
    assert (other["content"], other["route"]) == ("Default.", {"by": "default"})


@pytest.mark.parametrize(
    ("text", "flow"),
    [
        ("my CARD!", "card"),
        ("two cards", "card"),
        ("discard it", None),
        ("I lost  card two", "lost"),
        ("un cafe", "cafe"),
        ("返金をお願いします", "japanese"),
        ("I use C", None),
        ("get me a human", None),
    ],
)
def test_a_keyword_matches_whole_words_and_the_longest_wins(text, flow):
    assistant = flows("keywords", card=["card"], lost=["lost card"], cafe=["Café"], japanese=["返金"], empty=["?"])
    assert route_by_keywords(assistant, text) == Choice(flow=flow)


@pytest.mark.parametrize(
    ("reply", "route"),
    [
        (Say('```json\n{"flow": "refund"}\n```'), {"by": "classifier", "flowId": "refund"}),
        (Say("hours"), {"by": "classifier", "faqId": "hours"}),
        (Say('{"human": true, "helpDesk": "sales"}'), {"by": "classifier"}),
        (Say('{"flow": null, "faq": null}'), {"by": "default"}),
        (Say('{"flow": "invented"}'), {"by": "keywords", "flowId": "refund"}),
        (Say("Happy to help!"), {"by": "keywords", "flowId": "refund"}),
        (Fail(400), {"by": "keywords", "flowId": "refund"}),
    ],
)
def test_the_classifier_decides_in_one_call_or_keywords_do(embedded, model, marker, reply, route):
    model.script(marker, reply)
    answer = embedded.ask(f"refund {marker}", agentId=new_assistant(embedded, classifierModel=CLASSIFIER, **SHOP))

    assert answer["route"] == route
    (request,) = model.requests(marker)
    assert (request.model, request.tools) == ("classifier", [])
    assert "5 days" not in request.system and "9–17" not in request.system


def test_with_no_embeddings_keywords_decide(embedded):
    agent = new_assistant(embedded, classifierModel="embeddings", **SHOP)
    assert embedded.ask("refund", agentId=agent)["route"] == {"by": "keywords", "flowId": "refund"}


class Letters:
    """Embeds a text as its counts of letters."""

    def __init__(self, model_id):
        self.model_id, self.seen = model_id, []

    async def embed(self, texts, anonymize=None):
        self.seen += texts
        counts = np.array([[text.count(letter) for letter in "abcz"] for text in texts], np.float32).reshape(-1, 4)
        return counts / np.linalg.norm(counts, axis=1, keepdims=True)


async def test_examples_route_and_abstain_when_nothing_is_near(platform):
    router, assistant = ExampleRouter(Letters("one")), flows("examples", a=["aaa", "aac"], b=["bb", "bb"], none=[])
    routed = [await router.route(Scope(platform, "p"), "x", assistant, text) for text in ("aab", "bbba", "zzza")]
    assert [each.choice.flow for each in routed] == ["a", "b", None]


@pytest.mark.parametrize(
    ("thresholds", "least"), [({}, 0.28), ({"similarity": 0.3}, 0), ({"similarity": 0.3, "confidence": 0.5}, 0.5)]
)
def test_a_similarity_of_the_owners_is_the_only_rule_until_they_set_a_confidence(thresholds, least):
    assert Thresholds(**thresholds).least_confidence == least


async def test_an_unsure_router_suggests_messages_that_it_is_sure_of(platform):
    router, assistant = ExampleRouter(Letters("one")), flows("examples", a=["aa"], b=["bb"], z=["zz"])
    assistant.thresholds.confidence = 0.99

    async def route(text):
        return await router.route(Scope(platform, "p"), "x", assistant, text)

    assert await route("aaaaabbbb") == (Choice(), ["aa", "bb"])
    assert await route("bb") == (Choice(flow="b"), [])


async def test_an_faq_is_suggested_in_the_visitors_language(platform):
    faq = HOURS | {"question": {"en": "aa", "it": "aac"}}
    assistant = Assistant.model_validate({"faqs": [faq], "thresholds": {"confidence": 0.99}})
    routed = await ExampleRouter(Letters("one")).route(Scope(platform, "p"), "x", assistant, "aab", ["it"])
    assert routed == (Choice(), ["aac"])


@pytest.mark.parametrize(
    ("text", "expected"), [("Human!", True), ("I want to talk to a person", True), ("human rights books", False)]
)
def test_a_bare_request_for_a_person_is_known(text, expected):
    assert only_asks_for_a_person(text) is expected


def test_a_bare_request_reaches_a_person_though_no_router_picks_it(embedded):
    assert embedded.ask("human", agentId=new_assistant(embedded, **SHOP))["escalation"]["channels"]


async def test_an_example_is_embedded_once_for_each_model(platform):
    async def embedded_by(model_id, **examples):
        embedder = Letters(model_id)
        await ExampleRouter(embedder).route(Scope(platform, "p"), "x", flows("examples", **examples), "z")
        return embedder.seen[:-1]

    assert await embedded_by("one", a=["aa"]) == ["aa"]
    assert await embedded_by("one", a=["aa"], b=["bb"]) == ["bb"]
    assert await embedded_by("two", a=["aa"], b=["bb"]) == ["aa", "bb"]
