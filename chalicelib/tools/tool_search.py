"""Tool search: an agent with many tools is offered two in their place, one to find a tool and one to call it.

A tool that is found does not join the request's tools. The start of the request therefore stays the same, which a
vendor's cache and Claude's signed thinking depend on.
"""

import asyncio
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from pydantic import Field, JsonValue, ValidationError

from chalicelib.providers.excerpts import start_of
from chalicelib.providers.messages import ToolCall
from chalicelib.resources.base import CamelModel, JsonObject
from chalicelib.tools.long_results import LONGEST_WHOLE, as_text
from chalicelib.tools.tool import Tool, ToolContext, ToolError, schema_of, typed

MOST_OFFERED = 64
MOST_FOUND = 8
SUMMARY_LENGTH = 200
NAME_WEIGHT = 3
FIND_TOOLS = "find_tools"


class Search(CamelModel):
    query: str = Field("", max_length=1000, description="Words for the task, or a tool's name. Empty lists all names.")


class FoundCall(CamelModel):
    name: str
    input: JsonValue = None


async def _refuse(context: ToolContext, arguments: JsonObject) -> JsonValue:
    """A call that names a tool never gets here, because `unwrapped` has made it a call of that tool."""
    raise ToolError(f"Give the name of a tool that {FIND_TOOLS} returned.")


CALL_FOUND_TOOL = Tool(
    name="call_found_tool",
    description=f"Call a tool that {FIND_TOOLS} returned.",
    input_schema={
        "type": "object",
        "properties": {
            "name": {"type": "string"},
            "input": {"type": "object", "description": "It must fit the tool's inputSchema."},
        },
        "required": ["name"],
    },
    run=_refuse,
    repeatable=True,
    contained=True,
)


def with_tool_search(tools: Mapping[str, Tool]) -> Mapping[str, Tool]:
    """Past `MOST_OFFERED` tools, defers those of MCP servers and functions, and adds the two that reach them."""
    deferred = {name: replace(tool, deferred=True) for name, tool in tools.items() if tool.source != "embedded"}
    if len(tools) <= MOST_OFFERED or not deferred or tools.keys() & {FIND_TOOLS, CALL_FOUND_TOOL.name}:
        return tools
    sources = ", ".join(sorted({tool.category for tool in deferred.values()}))
    find = Tool(
        name=FIND_TOOLS,
        description=f"Search the many other tools that you have, from: {sources}. "
        f"Search before you say that you cannot do something. Use what you find with {CALL_FOUND_TOOL.name}.",
        input_schema=schema_of(Search),
        run=typed(Search, partial(_find, [*deferred.values()])),
        repeatable=True,
        contained=True,
    )
    return {**tools, **deferred, find.name: find, CALL_FOUND_TOOL.name: CALL_FOUND_TOOL}


def unwrapped(call: ToolCall, tools: Mapping[str, Tool]) -> ToolCall:
    """Returns the call that a `call_found_tool` stands for, so that the found tool's own checks and approval apply."""
    if call.name != CALL_FOUND_TOOL.name or tools.get(call.name, CALL_FOUND_TOOL) is not CALL_FOUND_TOOL:
        return call
    try:
        found = FoundCall.model_validate_json(call.arguments)
    except ValidationError:
        return call
    return call.model_copy(
        update={"name": found.name, "arguments": "{}" if found.input is None else as_text(found.input)}
    )


async def _find(tools: Sequence[Tool], context: ToolContext, given: Search) -> JsonValue:
    if not (query := given.query.strip()):
        return {"names": [tool.name for tool in tools]}
    best = [tool for tool in tools if tool.name == query] or await asyncio.to_thread(_ranked, tools, query)
    found: list[JsonValue] = []
    room = LONGEST_WHOLE - 2 * SUMMARY_LENGTH * MOST_FOUND
    for tool in best[:MOST_FOUND]:
        whole: JsonObject = {"name": tool.name, "description": tool.description, "inputSchema": tool.input_schema}
        room -= len(as_text(whole))
        summary = start_of(tool.description, SUMMARY_LENGTH, context.anonymize)
        brief: JsonObject = {"name": tool.name, "description": summary}
        found.append(brief if found and room < 0 else whole)
    if not found:
        return {"tools": [], "note": "No tool matches. Try other words, or an empty query for all names."}
    return {"tools": found} | ({"note": "Search for a tool's name to see its inputSchema."} if room < 0 else {})


def _ranked(tools: Sequence[Tool], query: str) -> list[Tool]:
    """A rare word counts for more, and so does one in a tool's name. Of equal matches, the shorter name is first."""
    from chalicelib.knowledge.index.words import match_scores, query_terms, text_terms

    wanted = query_terms(_spaced(query))
    weights = {
        tool.name: dict.fromkeys(wanted.intersection(text_terms(_spaced(tool.description))), 1)
        | dict.fromkeys(wanted.intersection(text_terms(_spaced(f"{tool.name} {tool.display_name or ''}"))), NAME_WEIGHT)
        for tool in tools
    }
    scores = match_scores(weights)
    return sorted((tool for tool in tools if scores[tool.name]), key=lambda tool: (-scores[tool.name], len(tool.name)))


def _spaced(text: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)
