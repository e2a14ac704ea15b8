"""`skerry sync`."""

import re
from typing import Annotated

import typer

from chalicelib.platform.errors import Invalid

from ._client import connect
from ._options import DEFAULT_DATA_DIR, DEFAULT_URL, DataDir, Url

DEFAULT_INTERVAL = 5


def sync(
    other: Annotated[str, typer.Argument(metavar="URL", help="The other installation's address.")],
    token: Annotated[str, typer.Option(envvar="SKERRY_SYNC_TOKEN", help="Its API token, or an editor's key.")],
    watch: Annotated[bool, typer.Option("--watch", help="Go on syncing until Ctrl-C.")] = False,
    threads: Annotated[bool, typer.Option("--threads", help="Also sync your threads, with their files.")] = False,
    interval: Annotated[
        float | None,
        typer.Option(min=0.1, max=86_400, help=f"Seconds between syncs, with --watch; {DEFAULT_INTERVAL} if unset."),
    ] = None,
    profile: Annotated[str | None, typer.Option(help="The profile's id at --url; the active one if unset.")] = None,
    other_profile: Annotated[str | None, typer.Option(help="The profile's id at URL; the same applies.")] = None,
    url: Url = DEFAULT_URL,
    data_dir: DataDir = DEFAULT_DATA_DIR,
) -> None:
    """Exchange agents, skills, functions and MCP servers with another installation, without their secrets."""
    from chalicelib.platform.egress import check_url

    from .. import syncing

    if interval and not watch:
        raise Invalid("--interval needs --watch.")
    check_url(other, "URL")
    if not all(
        re.fullmatch(r"[!-~]+", given) for given in (token.strip(), profile, other_profile) if given is not None
    ):
        raise Invalid("A token or a profile's id is one or more visible ASCII characters.")
    with connect(url, data_dir) as ours, connect(other, data_dir, token.strip()) as theirs:
        here, there = syncing.Installation(ours, "here", profile), syncing.Installation(theirs, "there", other_profile)
        if (here.url, here.profile_id) == (there.url, there.profile_id):
            raise Invalid(f"Both sides are the same profile at {here.url}. Give the other installation's address.")
        for each in (here, there):
            typer.echo(f"{each.place.capitalize()}: {each.url}, installation {each.id}, profile {each.profile_id}")
        if watch:
            syncing.watch(here, there, threads, interval or DEFAULT_INTERVAL)
        elif syncing.sync_once(here, there, threads).counts["refused"]:
            raise typer.Exit(1)


def register(cli: typer.Typer) -> None:
    cli.command()(sync)
