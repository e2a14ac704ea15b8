"""API Gateway's routes. The app dispatches by path itself, so these only choose between three functions."""

from collections.abc import Iterable

from chalicelib.api.routing import Route

from .cloudformation import Json, sub

ANY_METHOD = "x-amazon-apigateway-any-method"
METHODS = ("delete", "get", "head", "options", "patch", "post", "put")
"""What ANY stands for. The two catch-alls spell it out, because ministack imports no ANY."""
LAMBDA_PATH = "arn:${AWS::Partition}:apigateway:${AWS::Region}:lambda:path"

BUFFERED = {"uri": sub(LAMBDA_PATH + "/2015-03-31/functions/${APIHandler.Arn}/invocations")}
ONLY_WAITING = {
    "POST /v1/runs",
    "GET /v1/runs/{id}/events",
    "GET /v1/changes",
    "POST /v1/public/{id}/messages",
    "GET /v1/public/{id}/events",
    "GET /v1/public/{id}/runs/{run_id}/events",
}
"""The streaming routes that open no file and run no tool, for which the small function is enough."""


def streaming_function(method: str, path: str) -> str:
    return "SmallStreaming" if f"{method} {path}" in ONLY_WAITING else "Streaming"


def gateway_path(path: str) -> str:
    """Variables are named by position, because AWS refuses siblings with different names."""
    return "/".join(f"{{p{index}}}" if part[:1] == "{" else part for index, part in enumerate(path.split("/")))


def swagger(routes: Iterable[Route]) -> Json:
    """Every resource takes any method, or API Gateway would answer a wrong one itself, with 403."""
    paths = {path: {method: _operation(BUFFERED) for method in METHODS} for path in ("/", "/{proxy+}")}
    for route in routes:
        if route.streams:
            segments = gateway_path(route.path).split("/")
            for length in range(2, len(segments) + 1):
                paths.setdefault("/".join(segments[:length]), {ANY_METHOD: _operation(BUFFERED)})
            paths["/".join(segments)][route.method.lower()] = _operation(_streamed(route))
    return {
        "swagger": "2.0",
        "info": {"version": "1.0", "title": sub("${AWS::StackName}")},
        "schemes": ["https"],
        "paths": paths,
    }


def _streamed(route: Route) -> Json:
    function = streaming_function(route.method, route.path)
    uri = sub(f"{LAMBDA_PATH}/2021-11-15/functions/${{{function}.Arn}}/response-streaming-invocations")
    return {"uri": uri, "responseTransferMode": "STREAM", "timeoutInMillis": 900_000}


def _operation(target: Json) -> Json:
    return {"responses": {}, "x-amazon-apigateway-integration": {"type": "aws_proxy", "httpMethod": "POST", **target}}
