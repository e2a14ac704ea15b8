"""The zip, on an interpreter that has only what Lambda's has. ministack's functions also see its own packages."""

import ast
import json
import subprocess
import sys
import zipfile

import pytest
from uv import find_uv_bin

from chalicelib.automation.hub.source import SHIPPED
from skerry.infra.bundle import unpacked_bytes
from skerry.infra.libraries import LOCK
from tests.support.environment import clean_environment, installer_environment
from tests.support.ministack import lambda_python, running_ministack
from tests.support.rehearsal import Rehearsal, out_folder, skerry
from tests.support.server import ROOT, TOKEN


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("bundle")


@pytest.fixture(scope="module")
def out(home):
    return out_folder(home)


@pytest.fixture(scope="module")
def dry_run(home, out):
    (home / "keys.env").write_text("OPENAI_API_KEY=sk-kept-apart\n")
    result = skerry(home, "deploy", "--dry-run", "--env-file", "keys.env", "--out", out)
    assert result.returncode == 0, result.stderr
    return result


@pytest.fixture(scope="module")
def on_lambda(home, out, dry_run):
    with zipfile.ZipFile(out / "bundle.zip") as archive:
        archive.extractall(home / "task")
    install = [find_uv_bin(), "pip", "install", "-q", "--python", lambda_python(), "--target", home / "runtime"]
    subprocess.run([*install, "-c", LOCK, "boto3"], env=installer_environment(home), check=True)

    def run(source, **variables):
        env = clean_environment(home, PYTHONPATH=f"{home / 'task'}:{home / 'runtime'}", **variables)
        result = subprocess.run(
            [lambda_python(), "-S", "-B", "-c", source], env=env, cwd=home, capture_output=True, text=True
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


def test_a_dry_run_writes_no_secret_and_the_bundle_fits(out, dry_run):
    assert "sk-kept-apart" not in dry_run.stdout + (out / "template.json").read_text()
    assert unpacked_bytes(out / "bundle.zip") < 240 * 2**20
    with zipfile.ZipFile(out / "bundle.zip") as archive:
        assert {archive.getinfo(name).external_attr >> 16 for name in ("run.sh", "bin/monty")} == {0o100755}


def test_all_that_the_code_imports_is_in_the_bundle(on_lambda, home):
    sources = (home / "task" / "chalicelib").rglob("*.py")
    modules = {name for path in sources for name in imports_in(ast.parse(path.read_bytes()))} - sys.stdlib_module_names
    assert {"aiohttp", "anthropic", "boto3", "openai"} <= modules
    on_lambda("\n".join(f"import {name}" for name in ["skerry.app", *sorted(modules - {"__future__"})]))


def test_the_hub_that_ships_is_in_the_bundle(on_lambda):
    source = """
from chalicelib.automation.hub.package import HubIndex, HubPackage, parse_file
from chalicelib.automation.hub.source import SHIPPED
for entry in parse_file(HubIndex, "", (SHIPPED / "index.json").read_bytes()).packages:
    print(parse_file(HubPackage, entry.file, (SHIPPED / entry.file).read_bytes()).id)
"""
    assert on_lambda(source).split() == sorted(file.stem for file in SHIPPED.glob("*.yaml"))


def test_every_stripped_extension_still_loads(on_lambda, home):
    extensions = [path.relative_to(home / "task") for path in (home / "task").rglob("*.so") if "." in path.stem]
    modules = {".".join([*path.parent.parts, path.name.partition(".")[0]]) for path in extensions}
    assert {"_quickjs", "cryptography.hazmat.bindings._rust"} <= modules
    on_lambda("\n".join(f"__import__({name!r})" for name in sorted(modules) if ".libs." not in name))


@pytest.mark.parametrize(
    ("source", "printed"),
    [
        ("import numpy; print((numpy.ones((99, 99)) @ numpy.ones(99)).sum())", "9801.0"),
        ("import quickjs; print(quickjs.Context().eval('try { null.x } catch { 6 * 7 }'))", "42"),
        ("import pypdfium2; print(pypdfium2.PdfDocument.new().new_page(20, 30).get_height())", "30.0"),
        (
            "from cryptography.fernet import Fernet as F; f = F(F.generate_key()); print(f.decrypt(f.encrypt(b'')))",
            "b''",
        ),
        ("import openai; print(type(openai.OpenAI(api_key='none').beta).__name__)", "Beta"),
    ],
    ids=["numpy", "quickjs", "pdfium", "cryptography", "a module with no bytecode"],
)
def test_a_trimmed_library_works(on_lambda, source, printed):
    assert on_lambda(source).strip() == printed


def test_what_the_code_imports_is_compiled_ahead(on_lambda):
    source = """
import os, sys, skerry.app, chalicelib.platform.aws.logs, chalicelib.api.mcp_server, numpy, anthropic, openai
sdk = openai.AsyncOpenAI(api_key="none")
sdk.models, sdk.embeddings, sdk.responses, anthropic.AsyncAnthropic(api_key="none").messages
caches = (vars(module).get("__cached__") or "" for module in list(sys.modules.values()) if hasattr(module, "__dict__"))
print(*(cache for cache in caches if "/task/" in cache and not os.path.exists(cache)))
"""
    assert on_lambda(source).split() == []


@pytest.fixture(scope="module")
def stage(home):
    (home / "token.env").write_text(f"SKERRY_API_TOKEN={TOKEN}\n")
    with running_ministack(home) as endpoint:
        stage = Rehearsal(home, endpoint)
        assert "ANTHROPIC_API_KEY" in stage.deploy("--env-file", "token.env").stderr
        stage.disconnect()
        yield stage


def cold_request(on_lambda, stage):
    """Its status, and the modules that were imported by its end."""
    event = {"httpMethod": "GET", "path": "/v1/agents", "headers": {"Authorization": f"Bearer {TOKEN}"}}
    event |= dict.fromkeys(("multiValueQueryStringParameters", "pathParameters", "stageVariables", "body"))
    event["requestContext"] = {"httpMethod": "GET", "resourcePath": "/", "identity": {"sourceIp": "127.0.0.1"}}
    function = stage.aws("lambda").get_function_configuration(FunctionName=stage.id_of("APIHandler"))
    source = f"import json, sys, skerry.app; reply = {function['Handler']}({event!r}, None)\n"
    source += "print(json.dumps([reply['statusCode'], list(sys.modules)]))"
    output = on_lambda(source, AWS_ENDPOINT_URL=stage.endpoint, **function["Environment"]["Variables"])
    return json.loads(output.splitlines()[-1])


def test_a_plain_request_imports_no_heavy_library(on_lambda, stage):
    status, modules = cold_request(on_lambda, stage)
    assert status == 200 and {"aiohttp", "anthropic", "mcp", "numpy", "openai"}.isdisjoint(modules)


def test_the_settings_of_an_unfinished_deploy_do_not_reach_the_old_code(on_lambda, stage):
    manager = stage.aws("secretsmanager")
    secret = json.loads(manager.get_secret_value(SecretId="skerry/dev")["SecretString"])
    secret["variables"]["SKERRY_PLUGINS"] = "only_in_the_next_bundle"
    manager.put_secret_value(SecretId="skerry/dev", SecretString=json.dumps(secret))
    assert cold_request(on_lambda, stage)[0] == 200


def test_an_installed_wheel_makes_the_same_package_outside_the_checkout(out, dry_run, tmp_path):
    def run(*command):
        subprocess.run(command, cwd=tmp_path, env=installer_environment(tmp_path), check=True)

    def sources_in(folder):
        with zipfile.ZipFile(folder / "bundle.zip") as archive:
            return {name for name in archive.namelist() if not name.endswith(".pyc")}

    uv, made = find_uv_bin(), tmp_path / "dist" / "aws"
    run(uv, "build", "--quiet", "--wheel", "--python", sys.executable, "--out-dir", tmp_path, ROOT)
    run(uv, "venv", "--quiet", "--python", sys.executable, "venv")
    run(uv, "pip", "install", "--quiet", "--python", "venv", "--constraint", LOCK, *tmp_path.glob("*.whl"))
    run(tmp_path / "venv" / "bin" / "skerry", "deploy", "--dry-run")
    assert sources_in(made) == sources_in(out)
    assert (made / "template.json").read_text() == (out / "template.json").read_text()
