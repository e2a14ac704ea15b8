"""`skerry knowledge add`."""

from pathlib import Path
from typing import Annotated

import typer

from ._client import connect
from ._options import DEFAULT_DATA_DIR, DEFAULT_URL, DataDir, Url


def add(
    base: Annotated[str, typer.Argument(help="A knowledge base's id or name. A new name creates one.")],
    paths: Annotated[list[Path], typer.Argument(exists=True, help="Files, and folders to walk.")],
    url: Url = DEFAULT_URL,
    data_dir: DataDir = DEFAULT_DATA_DIR,
) -> None:
    """Add files to a knowledge base, and wait until they are indexed. Adding a file again replaces it."""
    from ._importing import import_files

    with connect(url, data_dir) as api:
        import_files(api, base, paths)


def register(cli: typer.Typer) -> None:
    knowledge = typer.Typer(help="Fill knowledge bases.", no_args_is_help=True)
    knowledge.command()(add)
    cli.add_typer(knowledge, name="knowledge")
