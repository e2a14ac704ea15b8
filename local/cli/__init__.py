"""The `skerry` command. Each other module here adds its commands in `register(cli)`, and imports little until run."""

import pkgutil
import sys
from importlib import import_module

import typer

from chalicelib.platform.errors import SkerryError


def main() -> None:
    cli = typer.Typer(
        help="Run AI agents behind an API.", no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
    )
    for module in pkgutil.iter_modules(__path__):
        if not module.name.startswith("_"):
            import_module(f"{__name__}.{module.name}").register(cli)
    try:
        cli(prog_name="skerry")
    except SkerryError as error:
        sys.exit(f"skerry: {error}")
