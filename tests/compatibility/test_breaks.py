"""The comparison catches each kind of break, and lets harmless changes pass."""

import json
from functools import reduce
from operator import getitem
from pathlib import Path

import pytest
import typer

from tests.compatibility.breaks import Comparison, command_breaks, openapi_breaks
from tests.compatibility.interface import describe_command

RELEASE = Path(__file__).with_name("release-0.1.0")
GONE = object()
TEXT, NUMBER, NULL = {"type": "string"}, {"type": "number"}, {"type": "null"}


def load(name):
    return json.loads((RELEASE / f"{name}.json").read_text())


def changed(name, path, value):
    """A snapshot with the value at `path`, whose keys are separated by `>`, replaced or removed."""
    snapshot = load(name)
    *above, last = (int(key[1:]) if key.startswith("#") else key for key in path.split(">"))
    holder = reduce(getitem, above, snapshot)
    if value is GONE:
        del holder[last]
    else:
        holder[last] = value
    return snapshot


@pytest.mark.parametrize(
    ("path", "value", "found"),
    [
        ("paths>/v1/runs", GONE, "the operation GET /v1/runs is gone"),
        ("paths>/v1/runs>post", GONE, "the operation POST /v1/runs is gone"),
        ("paths>/v1/runs>post>operationId", "other", "the operationId runsCreateRun is gone"),
        ("paths>/v1/runs>post>security>#1", GONE, "access with relay is gone"),
        ("paths>/v1/openapi.json>get>security", [{"token": []}], "access with no credential is gone"),
        ("paths>/v1/runs>post>requestBody", GONE, "POST /v1/runs: body is gone"),
        ("paths>/v1/runs>get>requestBody", {"required": True}, "body is now required"),
        ("paths>/v1/runs>post>responses>202", GONE, "the status 202 is gone"),
        ("paths>/v1/runs>post>responses>default", GONE, "the status default is gone"),
        ("paths>/v1/runs>post>responses>200>content>text/event-stream", GONE, "200 as text/event-stream is gone"),
        ("paths>/v1/runs>get>parameters>#0", GONE, "query parameter limit is gone"),
        ("paths>/v1/runs>get>parameters>#0>required", True, "query parameter limit is now required"),
        ("paths>/v1/runs>get>parameters>#0>schema", TEXT, "limit is no longer integer"),
        ("paths>/v1/runs>get>parameters>#0>schema>minimum", 2, "limit has a tighter minimum"),
        ("paths>/v1/runs>get>parameters>#4>schema>enum>#0", GONE, "status has lost the value running"),
        ("securitySchemes>visitor", GONE, "the security scheme visitor is gone"),
        ("securitySchemes>relay>name", "x-other", "the security scheme relay has changed"),
        ("schemas>NewRun>properties>threadId", GONE, "body.threadId is gone"),
        ("schemas>NewRun>required", ["agentId", "input", "threadId"], "body.threadId is now required"),
        ("schemas>NewRun>properties>threadId", TEXT, "body.threadId is no longer null"),
        ("schemas>Run>properties>error", GONE, ".error is gone"),
        ("schemas>Run>required", [], ".runId is no longer always there"),
        ("schemas>Run>properties>runId", NUMBER, ".runId is no longer string"),
        ("schemas>Run>properties>runId", {"anyOf": [TEXT, NULL]}, ".runId may now be null"),
        ("schemas>Run>properties>status>enum>#3", GONE, ".status has lost the value cancelled"),
        ("schemas>PendingApproval>properties>name", GONE, ".pendingApprovals[].name is gone"),
    ],
)
def test_a_break_in_the_openapi_document_is_found(path, value, found):
    assert found in "\n".join(openapi_breaks(load("openapi"), changed("openapi", path, value)))


def test_the_names_of_schemas_do_not_matter():
    renamed = json.loads(json.dumps(load("openapi")).replace("#/components/schemas/", "#/components/schemas/New"))
    renamed["schemas"] = {f"New{name}": schema for name, schema in renamed["schemas"].items()}
    assert list(openapi_breaks(load("openapi"), renamed)) == []


def shape(*required, **fields):
    return {"type": "object", "properties": fields, "required": list(required)}


def tagged(*kinds, required=(), **fields):
    return shape("kind", *required, kind={"type": "string", "enum": list(kinds)}, **fields)


def one_of(*schemas):
    return {"oneOf": list(schemas)}


def compare(old, new, is_request):
    root = {"$ref": "#/components/schemas/Root"}
    comparison = Comparison({"schemas": {"Root": old}}, {"schemas": {"Root": new}}, is_request)
    return list(comparison.breaks("it", root, root))


CHILDREN = {"type": "array", "items": {"$ref": "#/components/schemas/Root"}}
A, B, A_OR_B = tagged("a", x=TEXT), tagged("b", y=TEXT), tagged("a", "b", x=TEXT, y=TEXT)


@pytest.mark.parametrize("is_request", [True, False])
@pytest.mark.parametrize(
    ("old", "new", "breaks"),
    [
        (A_OR_B, one_of(A, B), []),
        (one_of(A, B), A_OR_B, []),
        (A, one_of(A, tagged("c", z=TEXT, required=["z"])), []),
        (A, {"allOf": [tagged("a"), shape(x=TEXT, more=TEXT)]}, []),
        (A_OR_B, one_of(A, tagged("b")), ["it.y is gone"]),
        (A_OR_B, one_of(A, tagged("c", y=TEXT)), ["it.kind has lost the value b", "it.y is gone"]),
        (one_of(A, B), A, ["it has lost the shape with {'kind': {'b'}}"]),
        (one_of(A, B), one_of(tagged("a"), tagged("b", x=TEXT, y=TEXT)), ["it.x is gone"]),
        (shape(x=TEXT, children=CHILDREN), shape(children=CHILDREN), ["it.x is gone"]),
        (shape() | {"additionalProperties": A}, shape() | {"additionalProperties": tagged("a")}, ["it.*.x is gone"]),
    ],
)
def test_unions_maps_and_recursion_are_followed(old, new, breaks, is_request):
    assert compare(old, new, is_request) == breaks


@pytest.mark.parametrize(
    ("old", "new", "in_requests", "in_replies"),
    [
        (A_OR_B, one_of(A, B | {"required": ["kind", "y"]}), ["it.y is now required"], []),
        (shape("x", x=TEXT), one_of(shape("x", x=TEXT), shape("y", y=TEXT)), [], ["it.x is no longer always there"]),
        (TEXT, TEXT | {"enum": ["a"]}, ["it has lost the value any value"], []),
        (TEXT, TEXT | {"maxLength": 5}, ["it has a tighter maxLength"], []),
        (TEXT | {"enum": ["abc"]}, TEXT | {"maxLength": 3}, [], []),
        (TEXT | {"enum": ["abc"]}, TEXT | {"maxLength": 2}, ["it has a tighter maxLength"], []),
        ({}, A, ["it is no longer any"], []),
        (one_of(TEXT, NULL), TEXT, ["it is no longer null"], []),
        (TEXT, one_of(TEXT, NUMBER), [], ["it may now be number"]),
    ],
)
def test_a_request_may_widen_and_a_reply_may_narrow(old, new, in_requests, in_replies):
    assert (compare(old, new, True), compare(old, new, False)) == (in_requests, in_replies)


@pytest.mark.parametrize(
    ("path", "value", "found"),
    [
        ("skerry knowledge add", GONE, "the command skerry knowledge add is gone"),
        ("skerry ask>argument 1", GONE, "skerry ask: argument 1 is gone"),
        ("skerry ask>--thread", GONE, "skerry ask: --thread is gone"),
        ("skerry ask>--thread>required", True, "skerry ask: --thread is now required"),
        ("skerry ask>--thread>flag", True, "skerry ask: --thread has changed in 'flag'"),
        ("skerry ask>--attach>repeats", GONE, "skerry ask: --attach has changed in 'repeats'"),
        ("skerry token>argument 1", {"required": True}, "skerry token: argument 1 is now required"),
        ("skerry serve>--data-dir>variable", GONE, "skerry serve: --data-dir has changed in 'variable'"),
        ("skerry serve>--backend>choices>#1", GONE, "skerry serve: --backend no longer takes moto"),
    ],
)
def test_a_break_in_the_commands_is_found(path, value, found):
    assert list(command_breaks(load("commands"), changed("commands", path, value))) == [found]


def test_a_lost_short_name_is_found():
    def command(*names):
        def greet(loud: bool = typer.Option(False, *names)): ...

        cli = typer.Typer(add_completion=False)
        cli.command()(greet)
        return dict(describe_command("greet", typer.main.get_command(cli)))

    assert list(command_breaks(command("--loud", "-l"), command("--loud"))) == ["greet: -l is gone"]


@pytest.mark.parametrize(("mark", "found"), [({}, ["text may now be object"]), ({"x-only-as-stored": True}, [])])
def test_a_reply_may_gain_only_a_type_that_the_client_must_have_stored(mark, found):
    replies = Comparison({"schemas": {}}, {"schemas": {}}, is_request=False)
    assert list(replies.breaks("text", TEXT, {"oneOf": [TEXT, {"type": "object"} | mark]})) == found
