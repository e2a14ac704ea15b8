"""Tools for tests, plugged into the server by SKERRY_PLUGINS."""

import asyncio
import time
from pathlib import Path

from chalicelib.providers.messages import Message, ModelRequest, Text
from chalicelib.tools.tool import Tool, ToolError

ENVIRONMENT = {"SKERRY_PLUGINS": "tests.support.plugin", "PYTHONPATH": str(Path(__file__).parents[2])}

SCHEMA = {
    "type": "object",
    "properties": {name: {"type": "string"} for name in ("ledger", "until")} | {"seconds": {"type": "number"}},
}


def note(arguments, line):
    if "ledger" in arguments:
        with Path(arguments["ledger"]).open("a") as ledger:
            print(line, file=ledger)


def lines(ledger):
    return ledger.read_text().split() if ledger.exists() else []


def must_wait(arguments):
    return "until" in arguments and not Path(arguments["until"]).exists()


async def slow(context, arguments):
    """Notes its start, waits for `seconds` and for the file `until` to exist, and notes how it ended."""
    note(arguments, "started")
    try:
        await asyncio.sleep(arguments.get("seconds", 0))
        while must_wait(arguments):  # noqa: ASYNC110
            await asyncio.sleep(0.02)
    except asyncio.CancelledError:
        note(arguments, "stopped")
        raise
    note(arguments, "done")
    return {"got": arguments}


async def blocking(context, arguments):
    note(arguments, "started")
    time.sleep(arguments["seconds"])  # noqa: ASYNC251
    return "done"


async def broken(context, arguments):
    raise RuntimeError("a detail for the log only")


async def as_user(context, arguments):
    """Notes the secret `token`, and then gives it away in the way that `how` names."""
    token = context.secrets["token"]
    note(arguments, f"{context.user_id} {context.group_id} {token}")
    if error := {"refusal": ToolError, "fault": RuntimeError}.get(arguments.get("how")):
        raise error(f"{token!r} is wrong")
    return {"token": token, "context": repr(context.secrets)}


async def consulting(context, arguments):
    question = Message(role="user", parts=[Text(text="What do you think?")])
    request = ModelRequest(models=[await context.models.default_model()], messages=[question])
    return (await context.models.complete(request)).usage.total_tokens


def plug_in(runtime):
    for name, run, options in [
        ("slow", slow, {}),
        ("slow_but_safe", slow, {"repeatable": True}),
        ("impatient", slow, {"timeout_seconds": 0.1}),
        ("risky", slow, {"requires_approval": True, "risk_tier": "high"}),
        ("blocking", blocking, {}),
        ("broken", broken, {}),
        ("as_user", as_user, {}),
        ("consulting", consulting, {}),
    ]:
        runtime.tools.add(Tool(name=name, description="For tests.", input_schema=SCHEMA, run=run, **options))
