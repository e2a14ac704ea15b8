"""`skerry assistant load`."""

from pathlib import Path
from typing import Annotated

import typer

from ._client import connect
from ._options import DEFAULT_DATA_DIR, DEFAULT_URL, DataDir, Url


def load(
    folder: Annotated[Path, typer.Argument(exists=True, file_okay=False, help="Holds assistant.json and knowledge/.")],
    url: Url = DEFAULT_URL,
    data_dir: DataDir = DEFAULT_DATA_DIR,
) -> None:
    """Create or replace the assistant in a folder, with a knowledge base of the files in its knowledge/."""
    from ..project.applying import apply
    from ..project.folder import read_assistant

    project = read_assistant(folder)
    with connect(url, data_dir) as api:
        apply(api, project)
    agent_id = project.items[-1].key
    typer.echo(f'Loaded {agent_id}. Try: skerry ask --agent {agent_id} "your question"')


def register(cli: typer.Typer) -> None:
    assistant = typer.Typer(help="Set up support assistants.", no_args_is_help=True)
    assistant.command()(load)
    cli.add_typer(assistant, name="assistant")
