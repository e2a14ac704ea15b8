"""`skerry migrate`."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from typing import TYPE_CHECKING, Annotated

import typer

from chalicelib.platform.errors import Invalid

from ._options import read_environment

if TYPE_CHECKING:
    from ..moving import Store

PLACES = "A data folder, `postgres` for the database in SKERRY_DATABASE_URL, or `aws:STAGE`."


def migrate(
    source: Annotated[str, typer.Argument(help=PLACES)],
    target: Annotated[str, typer.Argument(help="The same. It must be empty.")],
    region: Annotated[str | None, typer.Option(help="For a stage; by default, that of your AWS configuration.")] = None,
) -> None:
    """Copy an installation to another backend. Stop its servers first."""
    from ..moving import Moved, move, read_source

    if any("://" in place for place in (source, target)):
        raise Invalid("Write `postgres`, and put the database's address in SKERRY_DATABASE_URL.")
    if region and not any(place.startswith("aws:") for place in (source, target)):
        raise Invalid("--region is for a stage, and neither place is one. Write a stage as `aws:STAGE`.")

    async def copy() -> Moved:
        async with _open(source, region, is_target=False) as old:
            await read_source(old)  # before anything is made at the target
            async with _open(target, region, is_target=True) as new:
                return await move(old, new, typer.echo)

    moved = asyncio.run(copy())
    typer.echo(f"Copied {moved.items:,} items and {moved.blobs:,} blobs, with the tokens and saved secrets.")
    if moved.lost_blobs:
        typer.echo(f"Warning: {moved.lost_blobs} blobs were already missing from {source}.", err=True)
    typer.echo(f"Start it with `{_start_command(target)}`. Do not start {source} too, or work would be done twice.")


@asynccontextmanager
async def _open(place: str, region: str | None, *, is_target: bool) -> AsyncIterator["Store"]:
    from ..moving import Store, open_store

    if place.startswith("aws:"):
        stopped_stage = import_module("skerry.infra.stage").stopped_stage
        with stopped_stage(place.removeprefix("aws:"), region, typer.echo, create=is_target) as parts:
            yield Store(place, *parts)
    else:
        async with open_store(place, read_environment(), is_target=is_target) as store:
            yield store


def _start_command(place: str) -> str:
    if place.startswith("aws:"):
        return f"skerry deploy --stage {place.removeprefix('aws:')} --env-file FILE"
    return "skerry serve --backend postgres" if place == "postgres" else f"skerry serve --data-dir {place}"


def register(cli: typer.Typer) -> None:
    cli.command()(migrate)
