"""`skerry backup` and `skerry restore`."""

import time
from pathlib import Path
from typing import Annotated

import typer

from chalicelib.platform.errors import Invalid

from ._options import DEFAULT_DATA_DIR, Backend, DataDir, read_environment


def backup(
    file: Annotated[Path | None, typer.Argument(help="The zip file to write; by default named after the time.")] = None,
    data_dir: DataDir = DEFAULT_DATA_DIR,
    backend: Backend = "embedded",
) -> None:
    """Copy a local data folder into one file. Its server may be running."""
    from ..backup import back_up

    if backend == "postgres":
        raise Invalid("Back PostgreSQL up with its own tools, such as pg_dump, and keep SKERRY_ENCRYPTION_KEY safe.")
    file = file or Path(time.strftime("skerry-%Y%m%d-%H%M%S.zip"))
    _warn(back_up(data_dir, file))
    print(f"Wrote {file}. Keep it private: it holds your tokens, and the key to your saved secrets.")


def restore(
    file: Annotated[Path | None, typer.Argument(help="A file from `skerry backup`.")] = None,
    data_dir: DataDir = DEFAULT_DATA_DIR,
    backend: Backend = "embedded",
) -> None:
    """Unpack a backup into an empty or new data folder; or make a PostgreSQL that was put back safe to start."""
    from .. import backup

    if backend == "postgres" and not file:
        skipped, damage = backup.skip_repeats_in(backend, data_dir, read_environment()), None
        print("The database is safe to start.")
    elif backend != "postgres" and file:
        skipped, damage = backup.restore(file, data_dir, read_environment())
        print(f"Restored into {data_dir}.")
    else:
        raise Invalid("Give a backup's file, or else --backend postgres once PostgreSQL's own tools have restored it.")
    if skipped:
        print("This may have been done since the backup, so it is not done again:", *skipped, sep="\n  ")
    print("The token and the relay secret are those of the backup. If you have replaced them since, do so again.")
    _warn(damage)


def _warn(damage: str | None) -> None:
    if damage:
        typer.echo(f"Warning: {damage} An earlier backup may have them.", err=True)


def register(cli: typer.Typer) -> None:
    cli.command()(backup)
    cli.command()(restore)
