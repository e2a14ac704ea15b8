"""`skerry hub`."""

import os
import pty
import re
import subprocess

import pytest

from tests.support.hub_packages import SECRETS, agree, publish
from tests.support.mcp_servers import local
from tests.support.server import ok


@pytest.fixture
def command(hub_server, hub):
    """Commands act on the default profile."""

    def run(*arguments, stdin=subprocess.DEVNULL):
        return hub_server.cli("hub", *arguments, stdin=stdin, start_new_session=True)

    yield run
    hub_server.api.delete("/hub/packages/kit", params={"force": True})


def test_a_command_needs_its_code_and_yes_is_not_enough(command, hub, tmp_path):
    publish(hub, mcpServers=[local()], description="Red \x1b[31m")
    (secrets := tmp_path / "secrets").write_text("".join(f"{n}={v}\r\n" for n, v in SECRETS.items()), "utf-8-sig")
    refused = command("install", "kit", "--yes")
    assert (refused.returncode, "* Run the command" in refused.stdout, "\x1b" in refused.stdout) == (1, True, False)
    code = re.search(r"--consent (\w+)", refused.stderr)[1]
    assert command("install", "kit", "--consent", code, "--secrets", secrets).stdout.endswith("Installed kit 1.0.0.\n")


def test_saying_no_at_a_terminal_installs_nothing(command, hub_server):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"n\n")
    result = command("install", "kit", stdin=terminal)
    os.close(keyboard), os.close(terminal)
    assert (result.returncode, "Allow this?" in result.stdout + result.stderr) == (1, True)
    ok(hub_server.api.get("/agents/clerk"), 404)


def test_an_update_of_everything_reports_what_was_kept(command, hub_server, hub):
    agree(hub_server)
    publish(hub, version="1.1.0")
    printed = command("update").stdout
    assert "keeps your authToken" in printed
    assert printed.endswith("Updated to kit 1.1.0.\n")


def test_yes_does_not_remove_a_package_that_is_in_use(command, hub_server):
    agree(hub_server)
    user = hub_server.agent(enabledTools={"double": True})
    result = command("remove", "kit", "--yes")
    assert (result.returncode, f"Used by:\n  agent '{user}'" in result.stdout) == (1, True)
    ok(hub_server.api.get("/agents/clerk"))


def test_a_packages_evals_are_run(command, hub_server):
    agree(hub_server)
    result = command("eval", "kit")
    assert (result.returncode, "1 passed, 0 failed" in result.stdout) == (0, True)
