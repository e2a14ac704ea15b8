"""Generated requests, valid and not, against the OpenAPI document."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import requests
import schemathesis

from chalicelib.platform.format import FORMAT_VERSION
from tests.support.server import RELAY_SECRET, ROOT, ok

STORED = ROOT / f"tests/stored/format-{FORMAT_VERSION}"
ROTATION = "/app/relay-secret/rotate"

# 501 and 503 are answers that the API documents: a route that this platform lacks, a provider that is not ready.
CONFIGURATION = """
[checks]
enabled = false
not_a_server_error = { enabled = true, expected-statuses = ["2xx", "3xx", "4xx", 501, 503] }
status_code_conformance.enabled = true
content_type_conformance.enabled = true
response_schema_conformance.enabled = true
"""


@pytest.fixture
def server(own_server, tmp_path):
    """It holds one of every resource."""
    data_dir = shutil.copytree(STORED / "data", tmp_path / "data")
    return own_server(command=(sys.executable, "-m", "tests.support.confined"), data_dir=data_dir)


def test_each_stored_resource_fits_its_schema(server):
    """Generated ids find nothing, so these replies are asked for by name."""
    document = schemathesis.openapi.from_dict(ok(server.api.get("/openapi.json")))
    for path in json.loads((STORED / "expected.json").read_text())["replies"]:
        document.find_operation_by_path("GET", path).validate_response(
            requests.get(server.url + path, headers=server.app.headers)
        )


def test_no_500_and_no_reply_that_breaks_its_schema(server, tmp_path):
    (tmp_path / "schemathesis.toml").write_text(CONFIGURATION)
    # The fuzzer times each request, so the document is built and the MCP library loaded before it starts.
    (tmp_path / "openapi.json").write_text(json.dumps(ok(server.api.get("/openapi.json"))))
    assert "jsonrpc" in server.api.post("/mcp", json={}).json()

    def fuzz(*selection):
        command = [Path(sys.executable).with_name("schemathesis"), "run", "openapi.json", "--url", server.url]
        command += selection
        command += ["--header", f"x-relay-auth: {RELAY_SECRET}", "--seed", "1", "--max-examples", "10", "--no-color"]
        command += ["--phases", "fuzzing", "--suppress-health-check", "all", "--warnings", "off"]
        command += ["--max-redirects", "0", "--no-shrink", "--generation-with-security-parameters", "false"]
        result = subprocess.run(command, cwd=tmp_path, env=server.env, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout[-20_000:] + result.stderr

    # /changes never ends. Settings go last: with a made-up default model, a sync run rightly answers 500.
    fuzz("--exclude-path-regex", "^/app/|^/v1/changes$")
    # A new relay secret shuts the fuzzer out, so that route comes after all the others.
    fuzz("--include-path-regex", "^/app/", "--exclude-path", ROTATION)
    ok(server.app.get("/app/settings"))
    fuzz("--include-path", ROTATION)
    assert "Traceback" not in server.log()
