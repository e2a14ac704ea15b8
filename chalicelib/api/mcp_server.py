"""Agents and knowledge search as MCP tools. The SDK speaks the protocol; each request gets a server of its own."""

import json
from typing import Any

from chalice.app import Response
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from pydantic import Field

from chalicelib.api.call import Call
from chalicelib.api.exchange import AsgiMessage
from chalicelib.api.run_replies import why_no_answer
from chalicelib.platform.errors import NotFound, SkerryError
from chalicelib.providers.names import wire_tool_name
from chalicelib.resources.agents import AGENTS, Agent
from chalicelib.resources.base import CamelModel, parse_input
from chalicelib.resources.knowledge import BASES
from chalicelib.runs.engine.ending import wait_for_ending
from chalicelib.runs.engine.records import RunInput, RunResult, RunSpec
from chalicelib.runs.engine.start import on_thread, start_run

SEARCH = "search_knowledge"


class Question(CamelModel):
    message: str = Field(min_length=1)
    thread_id: str | None = Field(None, description="The threadId of an earlier answer, to go on from it.")


class Search(CamelModel):
    query: str = Field(min_length=1, max_length=2000)
    base_id: str | None = Field(None, description="One knowledge base. By default, all of them.")
    limit: int = Field(5, ge=1, le=50)


async def _agents(call: Call) -> dict[str, Agent]:
    agents = await AGENTS.all(call.scope)
    return {wire_tool_name(f"ask_{agent.id}"): agent for agent in agents if call.principal.can_run(agent.id)}


async def _list_tools(call: Call) -> types.ListToolsResult:
    tools = [
        types.Tool(
            name=name,
            description=f"Ask the agent {agent.name}. {agent.branding.description or ''}".strip(),
            input_schema=Question.model_json_schema(),
        )
        for name, agent in (await _agents(call)).items()
    ]
    if call.principal.user_id:  # a user reaches knowledge only through an agent
        return types.ListToolsResult(tools=tools)
    bases = ", ".join(f"{base.name} ({base.id})" for base in await BASES.all(call.scope)) or "none yet"
    search = types.Tool(
        name=SEARCH,
        description=f"Search the documents in the knowledge bases: {bases}.",
        input_schema=Search.model_json_schema(),
        annotations=types.ToolAnnotations(read_only_hint=True),
    )
    return types.ListToolsResult(tools=[*tools, search])


async def _call_tool(call: Call, name: str, arguments: str) -> types.CallToolResult:
    try:
        if name == SEARCH and not call.principal.user_id:
            return await _search(call, parse_input(Search, arguments))
        if agent := (await _agents(call)).get(name):
            return await _ask(call, agent, parse_input(Question, arguments))
        raise NotFound(f"There is no tool named {name[:200]!r}.")
    except SkerryError as error:
        return types.CallToolResult(content=[types.TextContent(text=str(error))], is_error=True)


async def _ask(call: Call, agent: Agent, question: Question) -> types.CallToolResult:
    spec = RunSpec.for_agent(agent, RunInput(message=question.message), interactive=True)
    run = await start_run(call.scope, lambda: on_thread(call.scope, spec, question.thread_id))
    run = await wait_for_ending(call.scope, run.run_id, call.platform.pace.sync_seconds)
    if run.status != "completed":
        raise why_no_answer(run)
    result = run.narrow_to(RunResult).to_json() | {"runId": run.run_id, "threadId": run.thread_id}
    # Many clients show a model only the text, and it needs the thread's id to go on.
    texts = [run.content or "", f"threadId: {run.thread_id}"]
    return types.CallToolResult(content=[types.TextContent(text=text) for text in texts], structured_content=result)


async def _search(call: Call, search: Search) -> types.CallToolResult:
    bases = [await BASES.get(call.scope, search.base_id)] if search.base_id else await BASES.all(call.scope)
    found = await call.runtime.knowledge.search(call.scope, [base.id for base in bases], search.query, search.limit)
    return types.CallToolResult(
        content=[types.TextContent(text=found.encode().decode())], structured_content=found.to_json()
    )


async def serve_mcp(call: Call) -> Response:
    server: Server[Any] = Server(
        "skerry",
        on_list_tools=lambda _context, _params: _list_tools(call),
        on_call_tool=lambda _context, params: _call_tool(call, params.name, json.dumps(params.arguments or {})),
    )
    manager = StreamableHTTPSessionManager(server, json_response=True, stateless=True)
    headers = [(name.encode(), value.encode()) for name, value in call.request.headers.items()]
    request = {"type": "http", "method": "POST", "path": "/", "query_string": b"", "headers": headers}
    response = Response(b"")

    async def receive() -> AsgiMessage:
        return {"type": "http.request", "body": call.raw_body}

    async def send(message: AsgiMessage) -> None:
        response.body += message.get("body", b"")
        if message["type"] == "http.response.start":
            response.status_code = message["status"]
            response.headers = {name.decode(): value.decode() for name, value in message["headers"]}
            response.headers.pop("content-length", None)

    async with manager.run():
        await manager.handle_request(request, receive, send)
    return response
