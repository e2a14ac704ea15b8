"""Skerry's public interface, for writing tools and running agents.

All that `__all__` does not name is private and may change, including this package's modules and all of `chalicelib`.
"""

from importlib import import_module as _import_module
from pathlib import Path as _Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from chalicelib.tools.decorator import tool
    from chalicelib.tools.tool import Tool, ToolContext, ToolError

    from ._client import ApiError, AsyncClient, Client, PendingApproval, Run, RunEvent, RunFailed

__version__ = "0.1.0"
__all__ = ["ApiError", "AsyncClient", "Client", "PendingApproval", "Run", "RunEvent", "RunFailed"]
_OF_THE_CLIENT = frozenset(__all__)
__all__ += ["Tool", "ToolContext", "ToolError", "tool"]

# `app.py`, `local/` and `infra/` are imported as parts of this package, which leaves their bare names to users.
# The wheel has them in this folder. A checkout has them beside it.
if not _Path(__file__).with_name("app.py").exists():
    __path__.append(str(_Path(__file__).parents[1]))

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Loads the public names on first use, because the command and its child processes import this file too."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(
            _import_module("skerry._client" if name in _OF_THE_CLIENT else "chalicelib.tools.decorator"), name
        )
