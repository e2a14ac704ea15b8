"""`skerry invoke`."""

import asyncio
import json
from pathlib import Path
from typing import Annotated

import typer

from chalicelib.platform.errors import Invalid

from ._options import DEFAULT_DATA_DIR, DataDir, read_environment


def invoke(
    event: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A Lambda event, as JSON.")],
    data_dir: DataDir = DEFAULT_DATA_DIR,
    values: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Fills {{NAME}} in the event.")
    ] = None,
) -> None:
    """Hand one API Gateway, SQS or EventBridge event to its handler, and print what that returns."""
    if any("=" not in value for value in values or ()):
        raise Invalid("--set takes NAME=VALUE.")
    asyncio.run(_invoke(event, data_dir, dict(value.split("=", 1) for value in values or ())))


async def _invoke(path: Path, data_dir: Path, values: dict[str, str]) -> None:
    from chalicelib.resources.credentials import read_secret
    from skerry.app import app

    from .. import invoke as handlers
    from ..emulator import open_installation

    try:
        written = json.loads(await asyncio.to_thread(path.read_bytes))
    except (ValueError, RecursionError) as error:
        raise Invalid(f"{path} is not JSON: {error}") from None
    async with open_installation("embedded", data_dir, read_environment()) as (runtime, _, _):
        runtime.platform.exposed = bool(runtime.platform.settings.public_url)
        errands = runtime.platform.queue = handlers.Errands(runtime)
        event = handlers.filled(written, {"apiToken": await read_secret(runtime.platform, "api_token"), **values})
        handler = asyncio.create_task(handlers.invoke(app, event))
        # Only a request can wait for a job. A tick from the future would sweep each row again as it was handed on.
        if not (isinstance(event, dict) and "httpMethod" in event):
            await handler
        await errands.see_through(handler)
        print(json.dumps(handler.result(), indent=2, ensure_ascii=False))


def register(cli: typer.Typer) -> None:
    cli.command()(invoke)
