"""Requests to a server: their credential, their errors, and when they are tried again."""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator, Callable, Generator, Mapping
from contextlib import asynccontextmanager
from typing import Any, TypedDict, Unpack

import httpx2

log = logging.getLogger("skerry")

Token = str | Callable[[], str]
LOST = (httpx2.NetworkError, httpx2.TimeoutException, httpx2.RemoteProtocolError)
TEMPORARY_STATUSES = (408, 429, 502, 503, 504)
FIRST_PAUSE, LONGEST_PAUSE = 0.1, 2.0


class ConnectionOptions(TypedDict, total=False):
    user_id: str
    group_id: str
    profile_id: str
    retry_seconds: float


class ApiError(Exception):
    """The server refused a request. With the code `unreachable`, it gave no answer, and `status` is None."""

    def __init__(self, message: str, status: int | None = None, code: str | None = None, retry_after: int = 0) -> None:
        super().__init__(message)
        self.status, self.code, self.retry_after = status, code, retry_after

    @classmethod
    def of(cls, response: httpx2.Response) -> "ApiError":
        """A proxy's own error may be a page, or JSON of another form."""
        body = response.json() if response.headers.get("content-type") == "application/json" else {}
        message = body.get("error") or f"{response.url} answered {response.status_code}."
        wait = response.headers.get("retry-after", "")
        return cls(message, response.status_code, body.get("code"), int(wait) if wait.isdecimal() else 0)


class Backoff:
    """The pauses between attempts at one request, for as long as its failure may pass."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self.reset()

    def reset(self) -> None:
        self._pause, self._give_up_at = FIRST_PAUSE, 0.0

    async def wait_or_raise(self, error: ApiError) -> None:
        is_first = not self._give_up_at
        if is_first:
            self._give_up_at = time.monotonic() + self._seconds
        pause = max(self._pause, error.retry_after)
        may_pass = error.status in (None, *TEMPORARY_STATUSES) and error.code != "budget_exhausted"
        if not may_pass or time.monotonic() + pause > self._give_up_at:
            raise error
        if is_first:
            log.warning("%s Trying again for up to %g s.", error, self._seconds)
        self._pause = min(self._pause * 2, LONGEST_PAUSE)
        await asyncio.sleep(pause)


class RenewedToken(httpx2.Auth):
    """Asks a function for a token at first, and again whenever the server refuses the one that it gave."""

    def __init__(self, issue: Callable[[], str]) -> None:
        self._issue, self._token = issue, ""

    async def async_auth_flow(self, request: httpx2.Request) -> AsyncGenerator[httpx2.Request, httpx2.Response]:
        if self._token and (yield _bearing(request, self._token)).status_code != 401:
            return
        self._token = await asyncio.to_thread(self._issue)
        yield _bearing(request, self._token)


class FixedToken(httpx2.Auth):
    def __init__(self, token: str) -> None:
        self._token = token

    def auth_flow(self, request: httpx2.Request) -> Generator[httpx2.Request, httpx2.Response, None]:
        yield _bearing(request, self._token)


def _bearing(request: httpx2.Request, token: str) -> httpx2.Request:
    request.headers["Authorization"] = f"Bearer {token.strip()}"
    return request


def check_options(options: Mapping[str, object], known: Any) -> None:
    """A misspelt option would be dropped in silence, and `user=` for `user_id=` would then act as the owner."""
    if unknown := sorted(options.keys() - known.__annotations__.keys()):
        raise TypeError(f"There is no option {unknown[0]}. The options are: {', '.join(known.__annotations__)}.")


class Connection:
    def __init__(self, url: str, token: Token, **options: Unpack[ConnectionOptions]) -> None:
        check_options(options, ConnectionOptions)
        if httpx2.URL(url).scheme not in ("http", "https"):
            raise ValueError(f"The URL must begin with http:// or https://, and {url!r} does not.")
        if not token:
            raise ValueError("The token is empty.")
        self._retry_seconds = options.pop("retry_seconds", 60)
        if wrong := [name for name, value in options.items() if not (isinstance(value, str) and value)]:
            raise ValueError(f"{wrong[0]} must be a string that is not empty.")
        self.http = httpx2.AsyncClient(
            base_url=f"{url.rstrip('/').removesuffix('/v1')}/v1",
            auth=FixedToken(token) if isinstance(token, str) else RenewedToken(token),
            headers={f"x-{name.replace('_', '-')}": str(value) for name, value in options.items()},
            timeout=httpx2.Timeout(60, connect=5),
            limits=httpx2.Limits(max_connections=None),  # each stream holds one, and must leave room for its results
        )

    def backoff(self) -> Backoff:
        return Backoff(self._retry_seconds)

    @asynccontextmanager
    async def open(self, method: str, path: str, body: object = None) -> AsyncGenerator[httpx2.Response, None]:
        """One attempt. A refusal or a lost connection, also while the reply is read, becomes an `ApiError`."""
        try:
            async with self.http.stream(method, path, json=body) as response:
                if not response.is_success:
                    await response.aread()
                    raise ApiError.of(response)
                yield response
        except LOST as error:
            cause = str(error) or type(error).__name__
            raise ApiError(f"No answer came from {self.http.base_url} ({cause}).", code="unreachable") from error

    async def send(self, method: str, path: str, body: object = None, *, repeatable: bool = True) -> Any:
        """Gives the reply's JSON, or None if it is empty."""
        backoff = self.backoff()
        while True:
            try:
                async with self.open(method, path, body) as response:
                    return response.json() if await response.aread() else None
            except ApiError as error:
                if not repeatable and error.status != 429:
                    raise
                await backoff.wait_or_raise(error)
