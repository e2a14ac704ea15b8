import ast
import json
import re

import pytest
from botocore import xform_name
from botocore.session import get_session
from cfnlint.api import lint

from chalicelib.platform.aws.schema import PURGE_AT
from chalicelib.wiring import assemble
from skerry.app import app
from skerry.infra.data_template import data_template
from skerry.infra.libraries import ROOT
from skerry.infra.stack import template_body
from skerry.infra.swagger import ANY_METHOD, ONLY_WAITING, gateway_path
from skerry.infra.template import QUEUE_OF, SIZES, STREAMING, template

RESOURCES = {name: found["Properties"] for name, found in template()["Resources"].items()}
PATHS = RESOURCES["RestAPI"]["DefinitionBody"]["paths"]

# Calls whose IAM actions are not simply their names.
ACTIONS = {
    "dynamodb:TransactWriteItems": {"dynamodb:PutItem", "dynamodb:DeleteItem", "dynamodb:ConditionCheckItem"},
    "s3:GetObject": {"s3:GetObject", "s3:ListBucket"},
    "s3:HeadObject": {"s3:GetObject", "s3:ListBucket"},
    "sesv2:SendEmail": {"ses:SendEmail", "ses:SendRawEmail"},
}


def actions_in_the_code():
    """Every operation of a service that is mentioned in a module that names that service."""
    for path in (ROOT / "chalicelib").rglob("*.py"):
        source = path.read_text()
        services = {
            "".join(names) for names in re.findall(r'mypy_boto3_(\w+)|(?:\bService|\.client)\(\s*"(\w+)"', source)
        }
        assert services or "import boto3" not in source or path.name == "service.py", f"{path} makes its own client"
        for service in services:
            operations = {xform_name(name) for name in get_session().get_service_model(service).operation_names}
            for node in ast.walk(ast.parse(source)):
                # A string too, because that is how a presigned URL or a paginator names its operation.
                name = getattr(node, "attr", None) or (isinstance(node, ast.Constant) and node.value)
                if name in operations:
                    action = f"{service}:{name.title().replace('_', '')}"
                    yield from ACTIONS.get(action, {action})


@pytest.mark.parametrize(("make", "limit"), [(template, 1_000_000), (data_template, 51_200)])
def test_cfn_lint_finds_nothing_and_the_template_fits(make, limit):
    assert lint(template_body(make())) == []
    assert len(template_body(make())) < limit


@pytest.mark.parametrize("function", SIZES)
def test_a_role_allows_each_call_that_the_code_makes_and_no_other(function):
    needed = set(actions_in_the_code()) | {"logs:CreateLogStream", "logs:PutLogEvents"}
    if function in QUEUE_OF:
        needed |= {"sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes"}
    if function == "Tick":
        needed -= ACTIONS["sesv2:SendEmail"]
    else:
        needed.add("bedrock:InvokeModelWithResponseStream")  # Anthropic's SDK makes this call
    role = RESOURCES[RESOURCES[function]["Role"]["Fn::GetAtt"][0]]
    statements = role["Policies"][0]["PolicyDocument"]["Statement"]
    assert {action for statement in statements for action in statement["Action"]} == needed
    assert all(statement["Resource"] != "*" for statement in statements)


def test_streaming_routes_stream_and_no_others_do():
    streamed = {
        (path, method): operation["x-amazon-apigateway-integration"]
        for path, operations in PATHS.items()
        for method, operation in operations.items()
        if "Streaming" in json.dumps(operation)
    }
    assert set(streamed) == {(gateway_path(one.path), one.method.lower()) for one in app.all_routes if one.streams}
    assert ("/v1/runs/{p3}/events", "get") in streamed
    for integration in streamed.values():
        assert (integration["responseTransferMode"], integration["timeoutInMillis"]) == ("STREAM", 900_000)
        assert re.search(
            r"2021-11-15/functions/\$\{(Small)?Streaming.Arn}/response-streaming-invocations$",
            integration["uri"]["Fn::Sub"],
        )
    assert RESOURCES["RestAPI"]["EndpointConfiguration"] == "REGIONAL"
    assert RESOURCES["RestAPI"]["BinaryMediaTypes"] == ["*/*"]
    for function in STREAMING:
        assert RESOURCES[function]["Environment"]["Variables"]["AWS_LWA_INVOKE_MODE"] == "response_stream"


def test_only_the_routes_that_wait_reach_the_small_function():
    small = {
        f"{method.upper()} {path}"
        for path, operations in PATHS.items()
        for method, operation in operations.items()
        if "SmallStreaming" in json.dumps(operation)
    }
    assert small == set(map(gateway_path, ONLY_WAITING))


def test_only_functions_that_answer_requests_send_to_the_small_queue():
    """So a run that a worker hands on, or that the tick recovers, reaches the large worker."""
    told = {name for name in SIZES if "SKERRY_SMALL_QUEUE_URL" in RESOURCES[name]["Environment"]["Variables"]}
    sending = {"Effect": "Allow", "Action": ["sqs:SendMessage"], "Resource": {"Fn::GetAtt": ["SmallQueue", "Arn"]}}
    policies = {name: RESOURCES[f"{name}Role"]["Policies"][0]["PolicyDocument"] for name in SIZES}
    assert told == {name for name in SIZES if sending in policies[name]["Statement"]} == {"APIHandler", *STREAMING}


def test_every_path_and_method_reaches_the_app():
    assert {"/", "/{proxy+}"} <= PATHS.keys() and all(ANY_METHOD in one or len(one) == 7 for one in PATHS.values())
    assert not [path for path in PATHS if path.startswith("/{p1}")], "AWS refuses a sibling of {proxy+}"


@pytest.mark.parametrize(("function", "queue"), QUEUE_OF.items())
def test_a_worker_takes_one_message_at_a_time_from_its_own_queue(function, queue):
    (delivery,) = RESOURCES[function]["Events"].values()
    assert delivery["Properties"]["BatchSize"] == 1
    assert delivery["Properties"]["Queue"] == {"Fn::GetAtt": [queue, "Arn"]}
    assert RESOURCES[queue]["VisibilityTimeout"] > RESOURCES[function]["Timeout"]


def test_the_large_worker_may_wake_itself():
    assert RESOURCES["Worker"]["RecursiveLoop"] == "Allow"


def test_data_is_private_recoverable_and_kept():
    table, bucket = (data_template()["Resources"][name] for name in ("Table", "Bucket"))
    assert table["Properties"]["TimeToLiveSpecification"]["AttributeName"] == PURGE_AT
    assert table["Properties"]["PointInTimeRecoverySpecification"]["PointInTimeRecoveryEnabled"]
    assert all(bucket["Properties"]["PublicAccessBlockConfiguration"].values())
    assert table["DeletionPolicy"] == bucket["DeletionPolicy"] == "RetainExceptOnCreate"


def test_mail_may_go_through_an_identitys_configuration_set():
    statements = RESOURCES["WorkerRole"]["Policies"][0]["PolicyDocument"]["Statement"]
    [mail] = [statement for statement in statements if "ses:SendEmail" in statement["Action"]]
    assert [where["Fn::Sub"].rpartition(":")[2] for where in mail["Resource"]] == ["identity/*", "configuration-set/*"]


def test_another_layer_can_stand_in_for_the_web_adapters():
    layer = "arn:aws:lambda:me-central-1:123456789012:layer:adapter:1"
    resources = template(layer)["Resources"]
    assert [resources[function]["Properties"]["Layers"] for function in STREAMING] == [[layer], [layer]]


async def test_the_event_that_keeps_the_api_warm_is_answered(platform, monkeypatch):
    monkeypatch.setitem(vars(app), "runtime", assemble(platform))
    event = json.loads(RESOURCES["APIHandler"]["Events"]["KeepWarm"]["Properties"]["Input"])
    assert (await app.respond_buffered(event))["statusCode"] == 200
