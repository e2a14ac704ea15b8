from types import SimpleNamespace

import pytest

from chalicelib.platform.errors import SkerryError
from chalicelib.platform.settings import Settings
from chalicelib.tools.builtin.search import web_search
from tests.support.receiver import Receiver, Reply
from tests.support.vendors import Call, Say

BRAVE = "/res/v1/web/search"
HIT = {"title": "Tides", "url": "https://tides.test/", "snippet": "Ebb & flow"}


@pytest.fixture
def service():
    with Receiver() as service:
        yield service


async def search(environ, **arguments):
    context = SimpleNamespace(scope=SimpleNamespace(platform=SimpleNamespace(settings=Settings(environ=environ))))
    return (await web_search.run(context, {"query": "tides&format=csv #1", **arguments}))["results"]


def brave(service, key="the-key"):
    return {"BRAVE_API_KEY": key, "SKERRY_BRAVE_BASE_URL": service.url}


async def test_with_no_service_it_says_so():
    with pytest.raises(SkerryError, match=r"not configured.*SKERRY_SEARXNG_URL"):
        await search({})


async def test_searxng_is_asked_for_json_and_its_page_is_cut_to_the_limit(service):
    hit = {"title": "Tides", "url": HIT["url"], "content": "Ebb & flow", "publishedDate": None, "engine": "a"}
    results = [{"title": "No link", "url": None}, hit, hit, hit]
    service.script("/search", Reply(json={"results": results, "unresponsive_engines": [["b", "timeout"]]}))
    assert await search({"SKERRY_SEARXNG_URL": f"{service.url}/"}, limit=2) == [HIT, HIT]
    assert service.requests()[0].query == {"q": "tides&format=csv #1", "format": "json"}


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Reply(403), "search.formats"),
        (Reply(body="<html>"), "not with the JSON"),
        (Reply(json={"results": [], "unresponsive_engines": [["a", "CAPTCHA"]]}), "a: CAPTCHA"),
    ],
)
async def test_a_searxng_failure_is_never_an_empty_list(service, reply, cause):
    with pytest.raises(SkerryError, match=cause):
        await search({"SKERRY_SEARXNG_URL": service.script("/search", reply)})


async def test_brave_gets_its_key_in_a_header(service):
    hit = {"title": "Tides", "url": HIT["url"], "description": "Ebb &amp; flow", "page_age": "2026-01-02T00:00:00"}
    service.script(BRAVE, Reply(json={"type": "search", "web": {"results": [hit]}}), Reply(json={"type": "search"}))
    assert await search(brave(service), limit=3) == [HIT | {"published": hit["page_age"]}]
    assert await search(brave(service)) == []
    request = service.requests(BRAVE)[0]
    assert (request.headers["x-subscription-token"], request.query["count"]) == ("the-key", "3")


@pytest.mark.parametrize("key", ["the-key", "the-key\nmore", "the-key-é"])
async def test_a_bad_key_is_not_repeated(service, key):
    service.script(BRAVE, Reply(422, json={"error": {"detail": "the-key is invalid"}}))
    with pytest.raises(SkerryError, match=r"(?i)key") as caught:
        await search(brave(service, key))
    assert "the-key" not in str(caught.value)


def test_the_general_agent_searches_only_where_it_can(own_server, embedded, model, marker, service):
    service.script("/search", Reply(json={"results": [{"title": "Tides", "url": HIT["url"]}]}))
    embedded.ask(marker)
    assert "search_tools" not in model.requests(marker)[0].schemas
    model.script(marker, Say(calls=[Call("search_tools", {"query": "tides"})]), Say("Found."))
    own_server({"SKERRY_SEARXNG_URL": service.url}).ask(marker)
    assert HIT["url"] in model.requests(marker)[-1].messages[-1].text
