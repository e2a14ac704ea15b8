"""`skerry doctor`."""

import asyncio

import typer

from ._options import DEFAULT_DATA_DIR, DEFAULT_URL, Backend, DataDir, Url, read_environment

COLOURS = {"ok": "green", "off": "yellow", "wrong": "red"}


def doctor(data_dir: DataDir = DEFAULT_DATA_DIR, url: Url = DEFAULT_URL, backend: Backend = "embedded") -> None:
    """Say what this shell's variables and the stored data configure, what is wrong, and how to fix it."""
    from ..doctor import examine

    async def report() -> bool:
        healthy = True
        async for state, topic, text in examine(data_dir, url, read_environment(), backend):
            indented = text.replace("\n", "\n" + " " * 25)
            typer.echo(f"{typer.style(f'{state:<5}', COLOURS[state])} {topic:<18} {indented}")
            healthy &= state != "wrong"
        return healthy

    raise typer.Exit(0 if asyncio.run(report()) else 1)


def register(cli: typer.Typer) -> None:
    cli.command()(doctor)
