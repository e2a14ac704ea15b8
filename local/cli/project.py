"""`skerry init`, `skerry apply` and `skerry pull`."""

import os
import shlex
from pathlib import Path
from typing import Annotated

import typer

from ._client import connect
from ._options import DEFAULT_DATA_DIR, DEFAULT_URL, DataDir, Url

NewFolder = Annotated[Path, typer.Argument(file_okay=False, help="The project's folder. It is made if need be.")]


def init(folder: NewFolder = Path(), url: Annotated[str, typer.Option(hidden=True)] = DEFAULT_URL) -> None:
    """Make a small project: an agent, its knowledge and an eval."""
    from ..project import starter

    for path in starter.init(folder):
        typer.echo(f"Wrote {path}")
    server = [] if url == DEFAULT_URL else ["--url", url]
    typer.echo(f"Next: {shlex.join(['skerry', 'apply', str(folder), *server])}")


def apply(
    folder: Annotated[Path, typer.Argument(exists=True, file_okay=False, help="The project's folder.")] = Path(),
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check it and print the plan; change nothing.")] = False,
    prune: Annotated[bool, typer.Option("--prune", help="Remove what it made and no longer has a file for.")] = False,
    url: Url = DEFAULT_URL,
    data_dir: DataDir = DEFAULT_DATA_DIR,
) -> None:
    """Check a project folder, print a plan, and make the server match the folder."""
    from ..project import applying
    from ..project.folder import read_project

    project = read_project(folder, os.environ)
    with connect(url, data_dir) as api:
        applying.apply(api, project, prune=prune, dry_run=dry_run)


def pull(
    folder: NewFolder = Path(),
    force: Annotated[bool, typer.Option("--force", help="Replace the files that differ from the server's.")] = False,
    url: Url = DEFAULT_URL,
    data_dir: DataDir = DEFAULT_DATA_DIR,
) -> None:
    """Write the server's agents, knowledge, tools, skills and triggers as a project folder, without their secrets."""
    from ..project import pulling

    with connect(url, data_dir) as api:
        pulling.pull(api, folder, force=force)


def register(cli: typer.Typer) -> None:
    for command in (init, apply, pull):
        cli.command()(command)
