from string import Formatter

import pytest

from chalicelib.assistant import sentences
from chalicelib.resources.assistants import NO_ANSWER_TEXT
from chalicelib.resources.languages import in_language
from tests.support.assistants import CLASSIFIER, Visitor, answers, message, new_assistant, post_assistant, public
from tests.support.server import ok

HELLO = {"de": "Hallo", "en": "Hello", "it": "Ciao"}
DESK = {"id": "desk", "name": {"en": "Sales", "it": "Vendite"}, "channels": [{"type": "inbox"}]}


def visitor_of(client, settings=None, **block):
    return Visitor(client, new_assistant(client, settings, public=True, **block))


@pytest.mark.parametrize(
    ("tags", "wanted", "picked"),
    [
        (["en", "pt", "pt-BR"], ["PT_br"], "pt-BR"),
        (["en", "pt-PT", "pt"], ["pt-BR"], "pt"),
        (["en", "pt-PT"], ["pt-BR"], "pt-PT"),
        (["de", "en", "it"], ["ko", "it"], "it"),
        (["de", "en"], ["not a language"], "en"),
        (["de", "it"], [], "de"),
    ],
)
def test_the_nearest_language_is_picked(tags, wanted, picked):
    assert in_language({tag: tag for tag in tags}, wanted) == picked


@pytest.mark.parametrize("name", [name for name in vars(sentences) if name.isupper()])
def test_each_sentence_has_nine_languages_with_the_same_blanks(name):
    blanks = {
        language: [field for _, field, _, _ in Formatter().parse(text) if field]
        for language, text in getattr(sentences, name).items()
    }
    assert blanks == dict.fromkeys(["en", "it", "es", "fr", "de", "pt", "nl", "ja", "zh"], blanks["en"])


def test_a_new_assistants_sentence_for_no_answer_is_the_translated_one():
    assert sentences.NO_ANSWER["en"] == NO_ANSWER_TEXT


def test_the_locale_picks_a_text_or_else_the_default_language(embedded):
    visitor = visitor_of(embedded, defaultLanguage="de", defaultActions=[message(HELLO)])
    said = [visitor.say("hi", **fields)["content"] for fields in ({"locale": "it-CH"}, {"locale": "ko"}, {})]
    assert said == ["Ciao", "Hallo", "Hallo"]


def test_pre_flight_gives_the_language_of_a_message_with_no_locale(embedded, model, marker):
    model.script(marker, answers(language=("it", 0.9)))
    visitor = visitor_of(embedded, preflight="routing", classifierModel=CLASSIFIER, defaultActions=[message(HELLO)])
    assert visitor.say(marker)["content"] == "Ciao"


def test_an_faq_is_found_by_its_question_in_any_language(embedded):
    faq = {"id": "hours", "question": {"en": "When are you open?", "it": "Quando aprite?"}, "answer": HELLO}
    run = visitor_of(embedded, faqs=[faq]).say("quando aprite", locale="it")
    assert (run["content"], run["sources"][0]["name"]) == ("Ciao", "Quando aprite?")


def test_buttons_desks_and_our_own_sentence_are_in_the_visitors_language(embedded):
    actions = [{"type": "button", "label": HELLO}, {"type": "escalate"}]
    run = visitor_of(embedded, helpDesks=[DESK], defaultActions=actions).say("hi", locale="it")
    assert run["buttons"] == [{"label": "Ciao", "reply": "Ciao"}]
    assert run["escalation"]["channels"][0]["helpDeskName"] == "Vendite"
    assert run["content"] == "Ecco come contattare una persona."


@pytest.mark.parametrize("locale", ["en", "ja"])
def test_the_pages_button_reaches_a_person_whatever_a_model_would_say(embedded, model, locale):
    visitor = visitor_of(embedded, helpDesks=[DESK], classifierModel=CLASSIFIER, preflight="routing")
    [button] = ok(visitor.request("GET", "", params={"locale": locale}))["assistant"]["buttons"]
    assert button["label"] == sentences.TALK_TO_A_PERSON[locale]
    assert visitor.say(button["reply"])["escalation"]["helpDeskId"] == "desk"
    assert model.requests(button["reply"]) == []


def test_with_no_desk_the_page_has_no_button_for_a_person(embedded):
    assert "buttons" not in ok(visitor_of(embedded).request("GET", ""))["assistant"]


def test_an_owners_button_for_a_person_works_in_each_of_its_languages(embedded):
    actions = [{"type": "button", "label": {"en": "Talk to a person", "sv": "Prata med en människa"}}]
    visitor = visitor_of(embedded, helpDesks=[DESK], defaultActions=actions)
    [button] = visitor.say("hej", locale="sv")["buttons"]
    assert visitor.say(button["reply"], locale="sv")["escalation"]["helpDeskId"] == "desk"


@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("/knowledge/bases", {"name": "Help", "language": "spanish"}),
        ("/agents", {"id": "help", "assistant": {"defaultLanguage": "spanish"}}),
        ("/agents", {"id": "help", "assistant": {"greeting": {"spanish": "Hola"}}}),
    ],
)
def test_a_languages_name_is_refused_in_words(embedded, route, body):
    assert "use a language's code, such as es" in ok(embedded.api.post(route, json=body), 400)["error"]


def test_a_hand_over_is_told_in_the_visitors_language(embedded):
    request = {"helpDeskId": "desk", "locale": "it", "mode": "sync"}
    run = ok(visitor_of(embedded, helpDesks=[DESK]).request("POST", "/handover", json=request))["run"]
    assert run["content"].startswith("Sei in coda per Vendite.")


def test_an_error_is_told_in_the_visitors_language(embedded):
    visitor = visitor_of(embedded, dailyTokenBudget=0, defaultActions=[{"type": "basic_reply"}])
    run = visitor.say("hi", locale="fr")
    assert run["error"] == visitor.events(run["runId"], after=0)[-1]["error"] == sentences.OUT_OF_BUDGET["fr"]


def test_the_owner_reads_every_language_and_a_visitor_one(embedded):
    agent = new_assistant(embedded, public=True, greeting=HELLO)
    assert ok(embedded.api.get(f"/agents/{agent}"))["agent"]["assistant"]["greeting"] == HELLO
    assert ok(public(embedded, agent, "GET", params={"locale": "it"}))["assistant"]["greeting"] == "Ciao"


def test_the_embed_script_has_the_owners_colour(embedded):
    script = public(embedded, new_assistant(embedded, public=True, color="#ffcc00"), "GET", "/embed.js")
    assert "background: #ffcc00" in script.text


@pytest.mark.parametrize(
    ("block", "path"),
    [
        ({"greeting": ""}, "greeting"),
        ({"greeting": 5}, "greeting"),
        ({"greeting": {}}, "greeting"),
        ({"greeting": {"it": ""}}, "greeting.it"),
        ({"greeting": {"Italian": "Ciao"}}, "greeting.Italian.[key]"),
        ({"defaultActions": [message({"it": 5})]}, "defaultActions.0.text.it"),
        ({"defaultActions": [message({"it": "{{actions.gone.body}}"})]}, "defaultActions.0.text"),
        ({"color": "red; x"}, "color"),
    ],
)
def test_a_wrong_text_is_refused_by_its_path(embedded, block, path):
    assert ok(post_assistant(embedded, **block), 400)["details"][0]["path"] == f"assistant.{path}"
