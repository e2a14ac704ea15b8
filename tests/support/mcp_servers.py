"""Adding MCP servers to Skerry, and running remote ones."""

import json
import socket
import subprocess
import sys
from pathlib import Path

import httpx2
import psutil

from tests.support.environment import clean_environment, free_port
from tests.support.server import eventually, ok, unique
from tests.support.vendors import Call, Say

STDIO_SERVER = str(Path(__file__).with_name("mcp_stdio_server.py"))
HTTP_SERVER = str(Path(__file__).with_name("mcp_http_server.py"))
OAUTH_SERVER = str(Path(__file__).with_name("mcp_oauth_server.py"))


def local(*habits, **fields):
    command = {"command": sys.executable, "args": ["-I", STDIO_SERVER, *habits]}
    return {"id": "small", "name": "Small", "serverType": "local", "approval": "approve_all", **command, **fields}


def remote(url, **fields):
    return {"id": "far", "name": "Far", "serverType": "remote", "approval": "approve_all", "url": url, **fields}


def add(client, body):
    return ok(client.api.post("/mcp-servers", json=body), 201)["server"]


def rpc(client, server_id, method, **params):
    return client.api.post(f"/mcp-servers/{server_id}/call", json={"method": method, "params": params})


def said(reply):
    """The JSON in a tool's first block of text."""
    return json.loads(ok(reply)["result"]["content"][0]["text"])


def mcp_tools(client):
    return {tool["name"]: tool for tool in ok(client.api.get("/tools?source=mcp"))["tools"]}


def run_tool(client, model, switch, name, arguments=None):
    """Has an agent call one tool, and gives what the model was told."""
    marker = unique("marker")
    model.script(marker, Say(calls=[Call(name, arguments or {})]), Say("Done."))
    answer = client.ask(marker, agentId=client.agent(enabledTools={switch: True}))
    assert answer["content"] == "Done."
    return next(message["content"] for message in client.messages(answer["threadId"]) if message["role"] == "tool")


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class RemoteServer:
    script = HTTP_SERVER

    def __init__(self, folder, command=None, **env):
        self.folder, self.port = folder, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._command = command or [sys.executable, "-I", self.script, str(self.port)]
        self._env = clean_environment(folder, PORT=str(self.port), **env)

    def __enter__(self):
        self.process = subprocess.Popen(self._command, env=self._env, cwd=self.folder, stdout=subprocess.DEVNULL)
        eventually(self._listening)
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()

    def restart(self):
        self.__exit__()
        self.__enter__()

    def last_headers(self):
        return json.loads((self.folder / "requests.jsonl").read_text().splitlines()[-1])

    def _listening(self):
        assert self.process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class ProtectedServer(RemoteServer):
    script = OAUTH_SERVER

    def state(self, **changes):
        return httpx2.post(f"{self.url}/state", json=changes, trust_env=False, verify=False).json()
