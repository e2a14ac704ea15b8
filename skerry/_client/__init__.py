"""The Python client. Its logic is written once, in `AsyncClient`, and `Client` runs that on a thread of its own."""

from chalicelib.runs.engine.events import RunEvent
from chalicelib.runs.engine.records import PendingApproval, Run

from .blocking import Client
from .connection import ApiError
from .runs import AsyncClient, RunFailed

__all__ = ["ApiError", "AsyncClient", "Client", "PendingApproval", "Run", "RunEvent", "RunFailed"]
