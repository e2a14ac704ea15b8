"""Ending a reply that is under way when its credential is revoked, is replaced or expires.

`Call.recheck` watches the credential, and the scope's fences its user. Both read the table, so
a revocation on any server reaches this one.
"""

import time
from collections.abc import AsyncGenerator, Awaitable
from contextlib import aclosing
from functools import partial
from http import HTTPStatus

from chalice.app import Response

from chalicelib.api.call import Call, Recheck
from chalicelib.api.replies import CutOff, Stream
from chalicelib.platform.errors import Unauthorized
from chalicelib.platform.table import retry_while_storage_is_down

IDLE_SECONDS = 0.5
"""How often a stream with nothing to send checks its credential."""


async def while_admitted(call: Call, replying: Awaitable[Response]) -> Response:
    """A late reply becomes a 401, and a protocol's stream ends with its own kind of error.

    Any other stream ends with no terminal frame, so its client reconnects and is told why.
    """
    response = await replying
    if call.admitted:
        recheck = partial(
            retry_while_storage_is_down, partial(_require_admitted, call), call.platform.pace.lease_seconds
        )
        if isinstance(response, Stream):
            response.chunks = _checked(response.chunks, recheck, response.cut_off)
        elif response.status_code != HTTPStatus.ACCEPTED:  # an accepted run's id must reach its caller
            await recheck()
    return response


async def _require_admitted(call: Call) -> None:
    if call.recheck:
        await call.recheck()
    if await call.scope.is_revoked():
        raise Unauthorized("The caller was revoked, or their token expired, while this request was under way.")


async def _checked(
    chunks: AsyncGenerator[bytes, None], recheck: Recheck, cut_off: CutOff | None
) -> AsyncGenerator[bytes, None]:
    """The check follows the read, so nothing that was stored after a revocation is sent."""
    checked_at = time.monotonic()
    try:
        async with aclosing(chunks):
            async for chunk in chunks:
                if chunk or time.monotonic() - checked_at >= IDLE_SECONDS:
                    await recheck()
                    checked_at = time.monotonic()
                held = [chunk]  # so that this frame keeps nothing while it waits for a slow client
                del chunk
                yield held.pop()
    except Unauthorized as error:
        if cut_off:
            yield cut_off(error)
