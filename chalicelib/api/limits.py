"""Rate limits, counted in the table so that every instance shares them."""

import math
import time

from chalicelib.api.call import Call
from chalicelib.platform.errors import RateLimited
from chalicelib.platform.table import Key

WINDOW_SECONDS = 60


async def spend(call: Call, budget: str, per_minute: int) -> None:
    """Counts a request against one of the client's budgets. A minute begins with its first request; 0 is no limit."""
    if not per_minute:
        return
    now = time.time()
    tally = await call.platform.table.count(Key(f"rate#{call.client_ip}", budget), 1, now + WINDOW_SECONDS)
    if tally.total > per_minute:
        wait = min(max(math.ceil(tally.expires_at - now), 1), WINDOW_SECONDS)
        raise RateLimited(f"The limit is {per_minute} {budget} a minute. Try again in {wait} s.", retry_after=wait)


async def spend_by_method(call: Call, who: str = "", factor: int = 1) -> None:
    settings = call.platform.settings
    if call.request.method in ("GET", "HEAD"):
        await spend(call, f"{who} reads".strip(), settings.reads_per_minute * factor)
    else:
        await spend(call, f"{who} writes".strip(), settings.writes_per_minute * factor)
