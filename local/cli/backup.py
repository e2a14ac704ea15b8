"""`skerry backup` and `skerry restore`."""

import time
from pathlib import Path
from typing import Annotated

import typer

from ._options import DEFAULT_DATA_DIR, DataDir, read_environment


def backup(
    file: Annotated[Path | None, typer.Argument(help="The zip file to write; by default named after the time.")] = None,
    data_dir: DataDir = DEFAULT_DATA_DIR,
) -> None:
    """Copy a local data folder into one file. Its server may be running."""
    from ..backup import back_up

    file = file or Path(time.strftime("skerry-%Y%m%d-%H%M%S.zip"))
    back_up(data_dir, file)
    print(f"Wrote {file}. Keep it private: it holds your tokens, and the key to your saved secrets.")


def restore(
    file: Annotated[Path, typer.Argument(help="A file from `skerry backup`.")], data_dir: DataDir = DEFAULT_DATA_DIR
) -> None:
    """Unpack a backup into an empty or new data folder."""
    from .. import backup

    cancelled = backup.restore(file, data_dir, read_environment())
    print(f"Restored into {data_dir}.")
    if cancelled:
        print(f"Unfinished runs were cancelled, so that none repeats an action: {cancelled}.")


def register(cli: typer.Typer) -> None:
    cli.command()(backup)
    cli.command()(restore)
