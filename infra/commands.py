"""`skerry deploy` and `skerry destroy`."""

import re
from pathlib import Path
from typing import Annotated, Literal

import typer

from chalicelib.platform.errors import Invalid


def stage_name(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", name) or len(name) > 20:
        raise typer.BadParameter("use at most 20 lower-case letters, digits and hyphens")
    return name


StageName = Annotated[str, typer.Option(callback=stage_name, help="Each stage is a separate installation.")]
Region = Annotated[str | None, typer.Option(help="By default, that of your AWS configuration.")]


def deploy(
    stage: StageName = "dev",
    region: Region = None,
    env_file: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="Settings and keys. They replace the stage's.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Write the templates and the zip; call no AWS.")] = False,
    out: Annotated[Path, typer.Option(file_okay=False, help="Where to write them.")] = Path("dist/aws"),
    show: Annotated[
        Literal["url", "token", "relay-secret"] | None, typer.Option(help="Print this, and deploy nothing.")
    ] = None,
    restored: Annotated[
        bool, typer.Option("--restored", help="The table was put back in time: first skip what could happen twice.")
    ] = False,
    new_secrets: Annotated[
        bool, typer.Option("--new-secrets", help="Make the secret again if it is lost. Saved keys are lost with it.")
    ] = False,
    adapter_layer: Annotated[
        str | None, typer.Option(metavar="ARN", help="The Lambda Web Adapter's layer, where the usual one is missing.")
    ] = None,
) -> None:
    """Create or update an installation on AWS."""
    from .plugins import bundle_plugins
    from .stage import Stage, plain_errors, write_package
    from .variables import NO_MODEL, names_a_model, read_variables

    if show and (restored or new_secrets or adapter_layer):
        raise Invalid("--show deploys nothing, so it takes no --restored, --new-secrets or --adapter-layer.")
    if dry_run and (restored or new_secrets):
        raise Invalid("--dry-run calls no AWS service, so it takes no --restored or --new-secrets.")
    with plain_errors():
        if show:
            return _show(stage, region, show)
        variables = read_variables(env_file) if env_file else {}
        target = None if dry_run else Stage(stage, region, typer.echo)
        stored = (target.secret() if new_secrets else target.secret_unless_new()) if target else None
        if stored and not env_file:
            variables = stored.value.variables
        plugins = bundle_plugins(variables)
        bundle = write_package(out, plugins, typer.echo, adapter_layer)
        if target:
            if restored:
                typer.echo("\n".join(target.skip_repeats()) or "There was nothing to skip.")
            target.deploy(bundle, plugins.variables, adapter_layer)
            show_token = f"skerry deploy --stage {stage} --region {target.region} --show token"
            curl = f'curl {target.url()}/v1/agents -H "Authorization: Bearer $({show_token})"'
            typer.echo(f"\nSkerry is at {target.url()}\nFor its token: {show_token}\n\nTry it:\n\n  {curl}\n")
        else:
            typer.echo(f"Wrote template.json, data.json and bundle.zip in {out}. Nothing was deployed.")
        if not names_a_model(variables):
            typer.echo(NO_MODEL, err=True)
    return None


def _show(stage: str, region: str | None, what: str) -> None:
    from .stage import Stage

    target = Stage(stage, region, typer.echo)
    typer.echo(target.url() if what == "url" else target.credential("api_token" if what == "token" else "relay_secret"))


def destroy(
    stage: StageName = "dev",
    region: Region = None,
    delete_data: Annotated[bool, typer.Option("--delete-data", help="The table, files and secret too.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
) -> None:
    """Remove an installation from AWS. Its data stays, for the next deploy, unless you say otherwise."""
    from .stage import Stage, plain_errors

    with plain_errors():
        target = Stage(stage, region, typer.echo)
        data = "ALL ITS DATA WILL BE DELETED FOR GOOD." if delete_data else "Its data will be kept."
        if not yes:
            typer.confirm(f"Remove the stage {stage} from {target.region}? {data}", abort=True)
        target.destroy(with_data=delete_data)
    typer.echo("Removed, with its data." if delete_data else "Removed. The data is kept; --delete-data removes it.")


def register(cli: typer.Typer) -> None:
    cli.command()(deploy)
    cli.command()(destroy)
