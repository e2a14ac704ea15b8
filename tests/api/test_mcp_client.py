"""The unmodified mcp client against /v1/mcp."""

import base64
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.support.server import eventually, ok
from tests.support.vendors import Fail


@asynccontextmanager
async def connected(server, mode="auto"):
    async with (
        httpx2.AsyncClient(headers=server.api.headers, timeout=120) as http,
        Client(streamable_http_client(f"{server.url}/v1/mcp", http_client=http), mode=mode) as client,
    ):
        yield client


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_an_agent_is_a_tool_that_keeps_a_thread(embedded, mode):
    async with connected(embedded, mode) as client:
        names = [tool.name for tool in (await client.list_tools()).tools]
        assert names == ["ask_general", "ask_shopping", "ask_workplace", "search_knowledge"]
        first = await client.call_tool("ask_general", {"message": "hi"})
        thread_id = first.structured_content["threadId"]
        await client.call_tool("ask_general", {"message": "more", "threadId": thread_id})
    assert first.content[0].text == "echo: hi" and len(embedded.messages(thread_id)) == 4


async def test_knowledge_is_searched(embedded):
    base = ok(embedded.api.post("/knowledge/bases", json={"name": "Manuals"}), 201)["base"]
    path, text = f"/knowledge/bases/{base['id']}/documents", base64.b64encode(b"Descale it with vinegar.").decode()
    ok(embedded.api.post(path, json={"fileName": "kettle.txt", "dataUrl": f"data:text/plain;base64,{text}"}), 201)
    eventually(lambda: ok(embedded.api.get(path))["documents"][0]["status"] == "ready")
    async with connected(embedded) as client:
        found = await client.call_tool("search_knowledge", {"query": "vinegar"})
    assert "kettle.txt" in found.content[0].text and "Descale" in found.content[0].text


async def test_failures_are_tool_errors_that_name_their_cause(embedded, model, marker):
    model.script(marker, Fail(401, "Incorrect API key"))
    async with connected(embedded) as client:
        for name, arguments, cause in [
            ("ask_general", {"message": marker}, "API_KEY"),
            ("ask_general", {}, "message"),
            ("ask_ghost", {"message": "hi"}, "ask_ghost"),
            ("search_knowledge", {"query": "x", "baseId": "ghost"}, "ghost"),
        ]:
            result = await client.call_tool(name, arguments)
            assert result.is_error and cause in result.content[0].text


def test_it_needs_the_token(embedded):
    ok(embedded.api.post("/mcp", json={}, headers={"Authorization": ""}), 401)
