"""Functions."""

import asyncio

from pydantic import Field, JsonValue

from chalicelib.api.call import Call
from chalicelib.api.routing import Routes
from chalicelib.automation.references import Edit, following_rename, save_with_edits
from chalicelib.platform.batch import Batch
from chalicelib.platform.errors import Conflict
from chalicelib.resources.base import CamelModel, CamelModelWithNulls, new_id
from chalicelib.resources.functions import FUNCTIONS, Function, FunctionFields
from chalicelib.resources.paging import Page, Paging
from chalicelib.resources.patch import Patch
from chalicelib.tools.functions.checks import check_function
from chalicelib.tools.schemas import check_input

routes = Routes(__name__)


class Execution(CamelModel):
    input: JsonValue = Field(default={})


class Executed(CamelModelWithNulls):
    result: JsonValue
    logs: str = Field("", description="What it printed.")


async def _checked(call: Call, function: Function) -> Function:
    if call.runtime.tools.has_built_in(function.name):
        raise Conflict(f"A built-in tool is named {function.name!r}.", code="name_taken")
    await asyncio.to_thread(check_function, function)
    return function


@routes.get("/v1/functions", needs="config:read", envelope="functions")
async def list_functions(call: Call, query: Paging) -> Page[Function]:
    """List the functions."""
    return await FUNCTIONS.page(call.scope, query)


@routes.post("/v1/functions", needs="config:write", envelope="function", status=201)
async def create_function(call: Call, body: FunctionFields) -> Function:
    """Create a function, which agents can call as a tool under its name."""
    return await FUNCTIONS.create(call.scope, await _checked(call, Function(id=new_id("fn"), **dict(body))))


@routes.get("/v1/functions/{id}", needs="config:read", envelope="function")
async def get_function(call: Call, id: str) -> Function:
    """One function."""
    return await FUNCTIONS.get(call.scope, id)


@routes.patch("/v1/functions/{id}", needs="config:write", envelope="function")
async def patch_function(call: Call, id: str, body: Patch[FunctionFields]) -> Function:
    """Change a function. A new name follows through to the agents and triggers that have the old one."""

    async def save(batch: Batch) -> tuple[Function, list[Edit]]:
        before = await FUNCTIONS.get(call.scope, id)
        before.require_etag(call.if_match)
        changed = await FUNCTIONS.stage_change(batch, call.scope, before, await _checked(call, body.apply(before)))
        return changed, await following_rename(call.scope, before, changed)

    return await save_with_edits(call.scope, save)


@routes.delete("/v1/functions/{id}", needs="config:write")
async def delete_function(call: Call, id: str) -> None:
    """Delete a function."""
    await FUNCTIONS.delete(call.scope, id, call.if_match)


@routes.post("/v1/functions/{id}/execute", needs="config:write", streams=True)
async def execute_function(call: Call, id: str, body: Execution) -> Executed:
    """Run a function on some input, which must fit its schema."""
    function = await FUNCTIONS.get(call.scope, id)
    await asyncio.to_thread(check_input, function.input_schema, body.input)
    ending = await call.runtime.sandbox.run(function, body.input, call.platform.settings.environ, call.scope.profile_id)
    return Executed(result=ending.result, logs=ending.logs or "")
