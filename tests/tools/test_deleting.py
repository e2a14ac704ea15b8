"""What goes with a deleted tool."""

import pytest

from chalicelib.resources.mcp_servers import prefix_of
from tests.support.asking import change_settings
from tests.support.mcp_servers import add, local
from tests.support.server import ok


def always_allowed(client):
    return ok(client.app.get("/app/settings"))["settings"]["alwaysAllowedTools"]


@pytest.mark.parametrize("server_id", ["small", "small.one"])
def test_a_later_server_with_a_deleted_ones_id_asks_again(embedded, server_id):
    profile, tool = embedded.api.headers["X-Profile-Id"], f"{prefix_of(server_id)}__wipe"
    add(embedded, local(id=server_id))
    change_settings(embedded, alwaysAllowedTools={profile: [tool, "smaller__wipe", "gmail"]})
    ok(embedded.api.delete(f"/mcp-servers/{server_id}"), 204)
    assert always_allowed(embedded)[profile] == ["smaller__wipe", "gmail"]


def test_a_deleted_function_is_still_allowed_only_in_other_profiles(embedded):
    other = embedded.new_profile()
    mine, theirs = (each.api.headers["X-Profile-Id"] for each in (embedded, other))
    other.disconnect()
    fields = {"name": "wipe", "language": "python", "source": "return 1"}
    function = ok(embedded.api.post("/functions", json=fields), 201)["function"]
    change_settings(embedded, alwaysAllowedTools={mine: ["wipe"], theirs: ["wipe"]})
    ok(embedded.api.delete(f"/functions/{function['id']}"), 204)
    assert [always_allowed(embedded).get(each) for each in (mine, theirs)] == [None, ["wipe"]]
