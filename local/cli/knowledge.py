"""`skerry knowledge add`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from ._client import connect
from ._options import DEFAULT_DATA_DIR, DEFAULT_URL, DataDir, Url


def add(
    base: Annotated[str, typer.Argument(help="A knowledge base's id or name. A new name creates one.")],
    paths: Annotated[list[str], typer.Argument(help="Files, folders to walk, and the URLs of sites or sitemaps.")],
    url: Url = DEFAULT_URL,
    data_dir: DataDir = DEFAULT_DATA_DIR,
    prune: Annotated[
        bool, typer.Option("--prune", help="Remove the files that have left these folders. A site's sync always does.")
    ] = False,
    include: Annotated[list[str] | None, typer.Option(help="Of a site, take only these addresses: '/docs/*'.")] = None,
    exclude: Annotated[list[str] | None, typer.Option(help="Of a site, leave out these addresses.")] = None,
    max_pages: Annotated[int | None, typer.Option(min=1, help="The most pages to take from a site.")] = None,
) -> None:
    """Add files or sites to a knowledge base, and wait until they are indexed. Adding one again updates it.

    It reads PDF, DOCX, PPTX, XLSX, CSV, ODT, RTF, EPUB, EML, HTML, text and images.
    """
    from ..importing import import_files, import_site

    sites = [text for text in paths if text.lower().startswith(("http://", "https://"))]
    files = [Path(text) for text in paths if text not in sites]
    if missing := next((path for path in files if not path.exists()), None):
        raise typer.BadParameter(f"{missing} does not exist. A site's URL starts with https:// or http://.")
    given: dict[str, Any] = {"include": include, "exclude": exclude, "maxPages": max_pages}
    settings = {name: value for name, value in given.items() if value}
    if settings and not sites:
        raise typer.BadParameter("--include, --exclude and --max-pages are for a site, and no URL is given.")
    failure = None
    with connect(url, data_dir) as api:
        imports = [partial(import_files, api, base, files, prune=prune)] if files else []
        for run in (*imports, *(partial(import_site, api, base, site, settings) for site in sites)):
            try:
                run()
            except typer.Exit as error:  # it has said what failed, which stops no other
                failure = error
    if failure:
        raise failure


def register(cli: typer.Typer) -> None:
    knowledge = typer.Typer(help="Fill knowledge bases.", no_args_is_help=True)
    knowledge.command()(add)
    cli.add_typer(knowledge, name="knowledge")
