"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from chalicelib.platform.errors import Invalid

from ..backend_names import BackendName

if TYPE_CHECKING:
    from chalicelib.platform.settings import Settings

DEFAULT_PORT = 3847
DEFAULT_URL = f"http://127.0.0.1:{DEFAULT_PORT}"
DEFAULT_DATA_DIR = Path("~/.skerry")

DataDir = Annotated[
    Path,
    typer.Option(envvar="SKERRY_DATA_DIR", callback=lambda path: path.expanduser(), help="Where the data is kept."),
]
Backend = Annotated[BackendName, typer.Option(envvar="SKERRY_BACKEND", help="What keeps data.")]
Url = Annotated[str, typer.Option(envvar="SKERRY_URL", help="The server's address.")]


def read_environment() -> "Settings":
    from pydantic import ValidationError

    from chalicelib.platform.settings import Settings
    from chalicelib.providers.vendors import require_model_names

    try:
        settings = Settings()
    except ValidationError as error:
        causes = (f"SKERRY_{str(found['loc'][0]).upper()}: {found['msg']}" for found in error.errors())
        raise Invalid("; ".join(causes)) from None
    require_model_names({"SKERRY_MODEL": settings.model})
    return settings
