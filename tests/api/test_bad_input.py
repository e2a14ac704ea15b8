import gzip
import json
import random

import pytest

from skerry.app import app
from tests.support.server import ok

RUN = {"agentId": "general", "input": {"message": "hi"}}


def nothing_stored(client):
    lists = ok(client.api.get("/threads")) | ok(client.api.get("/runs"))
    return lists == {"threads": [], "runs": []} and len(ok(client.api.get("/agents"))["agents"]) == 3


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"", 400, "agentId"),
        (b"{", 400, "Invalid JSON"),
        (b"[]", 400, "object"),
        (b"null", 400, "object"),
        (b'{"agentId": "\xff"}', 400, "UTF-8"),
        (rb'{"agentId": "general", "input": {"message": "\ud800"}}', 400, "Invalid JSON"),
        (b'{"agentId": "general", "input": {"message": "hi", "variables": {"a": NaN}}}', 400, "finite"),
        (b'{"agentId": "general", "input": {"message": "hi", "variables": {"a": [1e999]}}}', 400, "finite"),
        pytest.param(b"[" * 1_000_000, 400, "100 levels", id="deep"),
        ({"agentId": "general"}, 400, "input"),
        (RUN | {"input": {"message": 5}}, 400, "input.message"),
        (RUN | {"input": {"message": ""}}, 400, "input.message"),
        (RUN | {"input": {"message": " \n"}}, 400, "input.message"),
        (RUN | {"input": {"message": "é" * (2**19 + 1)}}, 413, "1 MB"),
        (RUN | {"mode": "later"}, 400, "mode"),
        (RUN | {"model": "gpt"}, 400, "model"),
        (RUN | {"model": "nobody/gpt"}, 400, "the types are"),
        (RUN | {"agentId": "ghost"}, 404, "ghost"),
        (RUN | {"agentId": "x" * 5000}, 404, "agent"),
        (RUN | {"threadId": "ghost"}, 404, "ghost"),
        (RUN | {"threadId": ""}, 404, "thread"),
    ],
)
def test_a_bad_run_names_its_cause_and_stores_nothing(skerry, body, status, cause):
    error = ok(skerry.api.post("/runs", content=body if isinstance(body, bytes) else json.dumps(body)), status)
    assert cause in error["error"] and error["code"]
    assert nothing_stored(skerry)


def test_a_compressed_body_is_refused_by_name(embedded):
    reply = embedded.api.post("/threads", content=gzip.compress(b"{}"), headers={"Content-Encoding": "gzip"})
    assert "gzip" in ok(reply, 415)["error"]


def test_invalid_input_lists_every_field(skerry):
    error = ok(skerry.api.post("/agents", json={"id": "a b", "defaultSettings": {"maxSteps": "3"}}), 400)
    assert {detail["path"] for detail in error["details"]} == {"id", "defaultSettings.maxSteps"}


def test_depth_is_allowed_up_to_the_limit_and_brackets_in_text_do_not_count(skerry):
    def agent(depth):
        levels = '{"a":' * (depth - 1) + json.dumps('\\"[{' * 200) + "}" * (depth - 1)
        return f'{{"id": "deep", "settingLevels": {levels}}}'

    assert ok(skerry.api.post("/agents", content=agent(101)), 400)["code"] == "too_deep"
    ok(skerry.api.post("/agents", content=agent(100)), 201)
    assert ok(skerry.api.get("/agents/deep"))["agent"]["settingLevels"] == json.loads(agent(100))["settingLevels"]
    assert skerry.ask("hi", agentId="deep")["content"] == "echo: hi"


@pytest.mark.parametrize("item", [0, "a", {}, {"a": "b"}])
def test_a_body_of_too_many_values_is_refused_and_commas_in_text_do_not_count(embedded, item):
    def post(value):
        return embedded.api.post("/threads", json={"unknown": value})

    assert "200,000 JSON values" in ok(post([item] * 200_001), 413)["error"]
    ok(post([item] * 90_000), 201)
    ok(post(",[" * 200_001), 201)


def test_a_body_with_no_stated_length_stops_at_the_limit(embedded):
    assert "50 MB" in ok(embedded.api.post("/runs", content=(b" " * 2**20 for _ in range(51))), 413)["error"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("content_type", ["application/x-www-form-urlencoded", "text/plain"])
def test_a_body_is_json_however_it_was_saved_and_labelled(embedded, encoding, content_type):
    body = '{\r\n"title": "Caffè ☕", "unknown": 1\r\n}\r\n'.encode(encoding)
    reply = embedded.api.post("/threads", content=body, headers={"Content-Type": content_type})
    assert ok(reply, 201)["thread"]["title"] == "Caffè ☕"


@pytest.mark.parametrize(
    "query",
    ["threads?limit=0", "threads?limit=x", "threads?cursor=zz", "runs?status=odd", "runs?since=x", "usage?groupBy=x"],
)
def test_a_bad_parameter_is_named(skerry, query):
    assert query.split("?")[1].split("=")[0] in ok(skerry.api.get(f"/{query}"), 400)["error"]


def test_unknown_routes_and_methods_have_the_usual_error(skerry):
    assert ok(skerry.api.get("/nothing/here"), 404)["code"] == "unknown_route"
    reply = skerry.api.post("/profiles", json={"name": "x"})
    assert ok(reply, 405)["code"] == "method_not_allowed" and reply.headers["allow"] == "GET"


JUNK = [
    None,
    True,
    -1,
    10**30,
    1.5,
    "",
    " ",
    "\x00",
    "#",
    "é" * 2000,
    "9999-12-31T23:59:59-23:59",
    [],
    [[]],
    {},
    {"": 0},
]
ODD_IDS = ["%00", "%ff", "%23", "%2F", "%20", "x" * 3000, "%E2%98%83"]


def test_no_route_answers_junk_with_a_500(skerry):
    chance = random.Random(1)
    for route in app.all_routes:
        if (
            route.path.startswith("/app/") or route.path == "/v1/changes"
        ):  # these change the shared server, or never end
            continue
        shapes = [route.hints.get(name) for name in ("body", "query")]
        shapes = [getattr(shape, "__args__", [shape])[0] for shape in shapes if shape]
        names = [field.alias for shape in shapes for field in shape.model_fields.values() if field.alias]
        for _ in range(6 if names or "{" in route.path else 1):
            path = "/".join(chance.choice(ODD_IDS) if "{" in part else part for part in route.path.split("/"))
            junk = {name: chance.choice(JUNK) for name in chance.sample(names, min(2, len(names)))}
            params = {name: str(value) for name, value in junk.items()}
            reply = skerry.app.request(route.method, path, json=junk, params=params)
            assert reply.status_code < 500, (route.method, path[:80], junk, reply.text)
