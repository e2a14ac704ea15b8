"""The protocol's reference servers, from npm."""

import psutil
import pytest

from tests.support.mcp_servers import RemoteServer, add, local, mcp_tools, remote, rpc, run_tool, said
from tests.support.npm import npm_install
from tests.support.server import ok

VERSION = "2026.8.31"
PACKAGES = [f"@modelcontextprotocol/server-{name}@{VERSION}" for name in ("everything", "filesystem")]

# server-everything has no option for its address, and would listen on every interface.
ON_LOOPBACK = """
const { Server } = require("node:net");
const { listen } = Server.prototype;
Server.prototype.listen = function (port, ...rest) {
  return listen.call(this, Number(port), "127.0.0.1", ...rest.filter((each) => typeof each === "function"));
};
"""


def program(name):
    return str(
        npm_install(*PACKAGES) / "node_modules" / "@modelcontextprotocol" / f"server-{name}" / "dist" / "index.js"
    )


def test_everything_over_stdio(embedded, model):
    add(embedded, local(id="all", command="node", args=[program("everything")], env={"API_KEY": "very-secret"}))
    ok(embedded.api.post("/mcp-servers/all/start"))
    assert "42" in run_tool(embedded, model, "all", "all__get-sum", {"a": 40, "b": 2})
    assert "attachmentId" in run_tool(embedded, model, "all", "all__get-tiny-image")
    environment = said(rpc(embedded, "all", "tools/call", name="get-env"))
    assert environment.keys() == {"PATH", "HOME", "API_KEY"} and environment["API_KEY"] == "[hidden]"
    assert ok(rpc(embedded, "all", "prompts/list"))["result"]["prompts"]
    assert ok(rpc(embedded, "all", "resources/list"))["result"]["resources"]


@pytest.mark.parametrize("provider", ["openai", "anthropic", "google"])
def test_every_tool_of_both_is_accepted_by_each_vendor(embedded, model, marker, tmp_path, provider):
    for name, args in (("everything", []), ("filesystem", [str(tmp_path)])):
        add(embedded, local(id=name, command="node", args=[program(name), *args]))
        ok(embedded.api.post(f"/mcp-servers/{name}/start"))
    agent_id = embedded.agent(enabledTools={"everything": True, "filesystem": True}, model=f"{provider}/scripted")
    embedded.ask(marker, agentId=agent_id)
    [request] = model.requests(marker)
    assert len(mcp_tools(embedded)) > 20 and all(name in str(request.body) for name in mcp_tools(embedded))


@pytest.mark.parametrize(("mode", "path"), [("streamableHttp", "/mcp"), ("sse", "/sse")])
def test_everything_over_http_also_after_a_restart(embedded, model, tmp_path, mode, path):
    (tmp_path / "loopback.cjs").write_text(ON_LOOPBACK)
    with RemoteServer(tmp_path, ["node", "--require", "./loopback.cjs", program("everything"), mode]) as server:
        assert {each.laddr.ip for each in psutil.Process(server.process.pid).net_connections()} == {"127.0.0.1"}
        add(embedded, remote(server.url + path))
        assert "Echo: before" in run_tool(embedded, model, "far", "far__echo", {"message": "before"})
        server.restart()
        assert "Echo: after" in run_tool(embedded, model, "far", "far__echo", {"message": "after"})


def test_filesystem_reads_freely_and_asks_before_it_writes(embedded, model, tmp_path):
    (tmp_path / "note.txt").write_text("Puffins nest here.")
    add(embedded, local(id="fs", command="node", args=[program("filesystem"), str(tmp_path)], approval=None))
    ok(embedded.api.post("/mcp-servers/fs/start"))
    assert "Puffins" in run_tool(embedded, model, "fs", "fs__read_text_file", {"path": str(tmp_path / "note.txt")})
    assert "ENOENT" in run_tool(embedded, model, "fs", "fs__read_text_file", {"path": str(tmp_path / "none.txt")})
    write = {"path": str(tmp_path / "new.txt"), "content": "Terns too."}
    ok(embedded.api.post("/tools/fs__write_file/invoke", json={"input": write}), 403)
    ok(embedded.api.patch("/mcp-servers/fs", json={"approval": "approve_all"}))
    run_tool(embedded, model, "fs", "fs__write_file", write)
    assert (tmp_path / "new.txt").read_text() == "Terns too."
