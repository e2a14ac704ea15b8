"""The zip, on an interpreter that has only what Lambda's has. ministack's functions also see its own packages."""

import ast
import json
import subprocess
import sys
import zipfile

import pytest
from uv import find_uv_bin

from infra.bundle import unpacked_bytes
from infra.libraries import LOCK
from tests.support.environment import clean_environment, download_variables
from tests.support.ministack import lambda_python, running_ministack
from tests.support.rehearsal import OUT, Rehearsal, skerry
from tests.support.server import TOKEN


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("bundle")


@pytest.fixture(scope="module")
def dry_run(home):
    (home / "keys.env").write_text("OPENAI_API_KEY=sk-kept-apart\n")
    result = skerry(home, "deploy", "--dry-run", "--env-file", "keys.env", "--out", OUT)
    assert result.returncode == 0, result.stderr
    return result


@pytest.fixture(scope="module")
def on_lambda(home, dry_run):
    with zipfile.ZipFile(OUT / "bundle.zip") as archive:
        archive.extractall(home / "task")
    install = [find_uv_bin(), "pip", "install", "-q", "--python", lambda_python(), "--target", home / "runtime"]
    subprocess.run([*install, "-c", LOCK, "boto3"], env=clean_environment(home, **download_variables()), check=True)

    def run(source, **variables):
        env = clean_environment(home, PYTHONPATH=f"{home / 'task'}:{home / 'runtime'}", **variables)
        result = subprocess.run(
            [lambda_python(), "-S", "-c", source], env=env, cwd=home, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    return run


def imports_in(node):
    """Those inside functions too, and none that only a type checker makes."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield node.module
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imports_in(child)


def test_a_dry_run_writes_no_secret_and_the_bundle_fits(dry_run):
    assert "sk-kept-apart" not in dry_run.stdout + (OUT / "template.json").read_text()
    assert unpacked_bytes(OUT / "bundle.zip") < 240 * 2**20
    with zipfile.ZipFile(OUT / "bundle.zip") as archive:
        assert {archive.getinfo(name).external_attr >> 16 for name in ("run.sh", "bin/monty")} == {0o100755}


def test_all_that_the_code_imports_is_in_the_bundle(on_lambda, home):
    sources = (home / "task" / "chalicelib").rglob("*.py")
    modules = {name for path in sources for name in imports_in(ast.parse(path.read_bytes()))} - sys.stdlib_module_names
    assert {"aiohttp", "boto3"} <= modules
    on_lambda("\n".join(f"import {name}" for name in ["app", *sorted(modules - {"__future__"})]))


def test_a_plain_request_imports_no_heavy_library(on_lambda, home):
    event = {"httpMethod": "GET", "path": "/v1/agents", "headers": {"Authorization": f"Bearer {TOKEN}"}}
    event |= dict.fromkeys(("multiValueQueryStringParameters", "pathParameters", "stageVariables", "body"))
    event["requestContext"] = {"httpMethod": "GET", "resourcePath": "/", "identity": {"sourceIp": "127.0.0.1"}}
    (home / "token.env").write_text(f"SKERRY_API_TOKEN={TOKEN}\n")
    with running_ministack(home) as endpoint:
        stage = Rehearsal(home, endpoint)
        assert "ANTHROPIC_API_KEY" in stage.deploy("--env-file", "token.env").stderr
        stage.disconnect()
        function = stage.aws("lambda").get_function_configuration(FunctionName=stage.id_of("APIHandler"))
        source = (
            f"import app, json, sys; print(json.dumps([app.app({event!r}, None)['statusCode'], list(sys.modules)]))"
        )
        output = on_lambda(source, AWS_ENDPOINT_URL=endpoint, **function["Environment"]["Variables"])
    status, modules = json.loads(output.splitlines()[-1])
    assert status == 200 and {"aiohttp", "mcp", "numpy"}.isdisjoint(modules)
