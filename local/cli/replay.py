"""`skerry replay`."""

import asyncio
from pathlib import Path
from typing import Annotated

import typer


def replay(
    recording: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="From GET /v1/runs/ID/recording.")],
) -> None:
    """Run a recording again with today's code and no network. Exits 1 with the first difference."""
    from chalicelib.runs.recordings.differences import Difference

    from ..replay import replay_file

    try:
        run = asyncio.run(replay_file(recording.read_bytes())).run
    except Difference as difference:
        print(difference)
        raise typer.Exit(1) from None
    print(f"No difference: {run.run_id} asks the model the same and ends the same ({run.status}).")


def register(cli: typer.Typer) -> None:
    cli.command()(replay)
