"""The `skerry` command. Each other module here adds its commands in `register(cli)`, and imports little until run."""

import pkgutil
import sys
from importlib import import_module
from typing import Annotated

import typer

from chalicelib.platform.errors import SkerryError
from skerry import __version__


def _print_version(asked: bool) -> None:
    if asked:
        print(f"skerry {__version__}")
        raise typer.Exit


def _skerry(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Run AI agents behind an API."""


def main() -> None:
    cli = typer.Typer(callback=_skerry, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    own = (f"{__name__}.{module.name}" for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_"))
    for name in (*own, "skerry.infra.commands"):
        import_module(name).register(cli)
    try:
        cli(prog_name="skerry")
    except SkerryError as error:
        sys.exit(f"skerry: {error}")
