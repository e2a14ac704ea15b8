"""`skerry hub`."""

from pathlib import Path
from typing import Annotated

import typer

from chalicelib.platform.errors import SkerryError

from ._client import connect
from ._options import DEFAULT_DATA_DIR, DEFAULT_URL, DataDir, Url

Package = Annotated[str, typer.Argument(help="The package's id.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Agree, unless it runs something on the server's machine.")]
Consent = Annotated[str | None, typer.Option(help="Agree to exactly what --dry-run showed with this code.")]
Secrets = Annotated[Path | None, typer.Option(exists=True, dir_okay=False, help="Its secrets, as lines of NAME=value.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what it would do and allow; change nothing.")]


def list_packages(url: Url = DEFAULT_URL, data_dir: DataDir = DEFAULT_DATA_DIR) -> None:
    """List the hub's packages, and which are installed."""
    from .. import hub

    with connect(url, data_dir) as api:
        hub.show_list(api)


def install(
    package: Package,
    yes: Yes = False,
    consent: Consent = None,
    secrets: Secrets = None,
    dry_run: DryRun = False,
    url: Url = DEFAULT_URL,
    data_dir: DataDir = DEFAULT_DATA_DIR,
) -> None:
    """Show what a package will be able to do, ask, and install it."""
    from .. import hub

    with connect(url, data_dir) as api:
        hub.put(api, package, hub.Answers(yes, consent, secrets, dry_run), update=False)


def update(
    package: Annotated[str | None, typer.Argument(help="The package's id. All of them if none is given.")] = None,
    yes: Yes = False,
    consent: Consent = None,
    secrets: Secrets = None,
    dry_run: DryRun = False,
    url: Url = DEFAULT_URL,
    data_dir: DataDir = DEFAULT_DATA_DIR,
) -> None:
    """Update packages and keep your changes. It asks again if one wants to do more."""
    from .. import hub

    failed = False
    with connect(url, data_dir) as api:
        if not (packages := [package] if package else hub.outdated(api)):
            print("Every installed package is up to date.")
        for each in packages:
            try:
                hub.put(api, each, hub.Answers(yes, consent, secrets, dry_run), update=True)
            except SkerryError as error:  # it stops no other
                typer.echo(f"skerry: {error}", err=True)
                failed = True
    raise typer.Exit(int(failed))


def remove(
    package: Package,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask, unless something depends on it.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Do not ask, even if something depends on it.")] = False,
    url: Url = DEFAULT_URL,
    data_dir: DataDir = DEFAULT_DATA_DIR,
) -> None:
    """Show what depends on a package, ask, and remove it."""
    from .. import hub

    with connect(url, data_dir) as api:
        hub.remove(api, package, yes=yes, force=force)


def evaluate(
    package: Package,
    model: Annotated[str | None, typer.Option(help="In place of the agent's.")] = None,
    url: Url = DEFAULT_URL,
    data_dir: DataDir = DEFAULT_DATA_DIR,
) -> None:
    """Try an installed package's agent on the package's evals. Exits 1 if a case fails."""
    from .. import evaluating, hub

    with connect(url, data_dir) as api:
        [outcome] = evaluating.carry_out(api, [(f"{hub.path_of(package)}/evals", {"model": model})])
    print(*evaluating.table(outcome), sep="\n")
    raise typer.Exit(1 if outcome.evaluation.failed else 0)


def index(folder: Annotated[Path, typer.Argument(exists=True, file_okay=False, help="It holds the packages.")]) -> None:
    """Check the packages in a folder and write its index.json, which makes it a hub."""
    from chalicelib.automation.hub.source import write_index

    print(f"Wrote {write_index(folder)}")


def register(cli: typer.Typer) -> None:
    hub = typer.Typer(help="Install ready-made agents and tools.", no_args_is_help=True)
    hub.command("list")(list_packages)
    hub.command()(install)
    hub.command()(update)
    hub.command()(remove)
    hub.command("eval")(evaluate)
    hub.command()(index)
    cli.add_typer(hub, name="hub")
