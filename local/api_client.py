"""The HTTP client that commands use."""

import sys
from time import sleep
from typing import Any

import httpx2

from chalicelib.platform.errors import Problem, SkerryError

THROTTLED_SECONDS = 10
"""The wait after a 429 that names none, as Lambda's does not."""
PAGE = 1000


class ErrorReply(SkerryError):
    """What the server, or a proxy before it, answered with an error status."""

    def __init__(self, response: httpx2.Response) -> None:
        body = response.json() if response.headers.get("content-type") == "application/json" else {}
        origin = f"{response.url.scheme}://{response.url.netloc.decode()}"
        super().__init__(
            body.get("error") or f"{origin} answered {response.status_code}.",
            code=body.get("code"),
            details=[Problem(one["path"], one["message"]) for one in body.get("details", [])],
        )
        self.status = response.status_code


class ApiClient(httpx2.Client):
    """Waits out rate limits, and raises `ErrorReply` for any other error status."""

    def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        while (response := super().send(request, **options)).is_error:
            response.read()
            error = ErrorReply(response)
            if error.status != 429 or error.code == "budget_exhausted":
                raise error
            asked = response.headers.get("retry-after", "")
            seconds = int(asked) if asked.isdigit() else THROTTLED_SECONDS
            print(f"The server's rate limit is reached. Going on in {seconds} s.", file=sys.stderr)
            sleep(seconds)
        return response


def listed(api: httpx2.Client, route: str, envelope: str, **filters: str | bool) -> list[dict[str, Any]]:
    """Every page of a list."""
    found: list[dict[str, Any]] = []
    query: dict[str, str | int] = {"limit": PAGE, **filters}
    while True:
        page = api.get(route, params=query).json()
        found += page[envelope]
        if not page.get("nextCursor"):
            return found
        query["cursor"] = page["nextCursor"]


def no_answer(error: httpx2.TransportError) -> str:
    return f"No server answers at {error.request.url.scheme}://{error.request.url.netloc.decode()} ({error})."
