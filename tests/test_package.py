"""The `skerry` package and command, as a user's own program meets them."""

import re
import subprocess
import sys
from importlib.metadata import version

import pytest

from tests.support.environment import clean_environment
from tests.support.scripts import output_of
from tests.support.server import ROOT, SKERRY, ok
from tests.support.user_code import OWN_APP, OWNERS, write

COMMAND = (sys.executable, "-P", "-m", "skerry")


def test_the_command_prints_its_version(tmp_path):
    printed = subprocess.check_output([SKERRY, "--version"], env=clean_environment(tmp_path), text=True)
    assert printed == f"skerry {version('skerry')}\n"


def test_importing_the_package_loads_no_library(tmp_path):
    assert output_of("import skerry, sys; print({'chalicelib', 'pydantic'} & set(sys.modules))", tmp_path) == "set()"


@pytest.mark.parametrize("found_by", ["path", "PYTHONPATH"])
def test_a_plugin_gets_its_own_app_local_and_infra(own_server, tmp_path, found_by):
    write(tmp_path, OWN_APP)
    by_name = {"SKERRY_PLUGINS": "mine", "PYTHONPATH": str(tmp_path)}
    server = own_server({"SKERRY_PLUGINS": "../mine.py"} if found_by == "path" else by_name, command=COMMAND)
    assert ok(server.api.post("/tools/owners/invoke", json={"input": {}})) == {"result": OWNERS}


def test_a_function_that_hangs_does_not_keep_the_server_from_stopping(own_server, tmp_path):
    source = "import skerry, time\n@skerry.tool(timeout_seconds=0.01)\ndef hang(): time.sleep(999)"
    write(tmp_path, {"mine.py": source})
    server = own_server({"SKERRY_PLUGINS": "../mine.py"})
    assert "tool_timeout" in server.api.post("/tools/hang/invoke", json={"input": {}}).text
    assert server.stop() == 0


def test_nothing_imports_our_parts_by_their_bare_names():
    """That would load a second copy of them."""
    files = (file for folder in ("bench", "infra", "local", "tests") for file in (ROOT / folder).rglob("*.py"))
    bare = re.compile(r"(?m)^\s*(from|import) (app|infra|local)[\s.]")
    assert [file for file in files if bare.search(file.read_text())] == []
