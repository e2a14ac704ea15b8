"""A Chat Completions server that costs next to nothing. Its reply names the turn, so lost history shows."""

import asyncio
import json
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from aiohttp import web

from tests.support.environment import clean_environment

TOKENS = 20
SLOW = "pause "
"""A prompt such as `pause 0.5` gets its tokens that many seconds apart."""
CAPPED = "capped "
"""A prompt such as `capped 20 0.5` is refused while 20 such calls are under way, and otherwise takes 0.5 s."""
COUNTS: Counter[str] = Counter()
USAGE = {"prompt_tokens": 10, "completion_tokens": TOKENS, "total_tokens": 10 + TOKENS}
ABOUT = {"id": "chatcmpl-1", "created": 1, "model": "fake"}


def tokens(turn: int) -> list[str]:
    return [f"turn{turn}", *(f" word{place}" for place in range(1, TOKENS))]


def _chunk(**fields: object) -> bytes:
    return b"data: %s\n\n" % json.dumps({**ABOUT, "object": "chat.completion.chunk", **fields}).encode()


def _choice(delta: dict[str, str], finish_reason: str | None = None) -> bytes:
    return _chunk(choices=[{"index": 0, "delta": delta, "finish_reason": finish_reason}])


async def _complete(request: web.Request) -> web.StreamResponse:
    body = await request.json()
    prompt = body["messages"][-1]["content"]
    if prompt.startswith(CAPPED):
        cap, seconds = map(float, prompt.split()[1:3])
        COUNTS["calls"] += 1
        if COUNTS["open"] >= cap:
            return web.json_response({"error": {"message": "Too many calls at once."}}, status=429)
        COUNTS["open"] += 1
        COUNTS["most open"] = max(COUNTS["most open"], COUNTS["open"])
        try:
            await asyncio.sleep(seconds)
        finally:
            COUNTS["open"] -= 1
    reply = tokens(sum(message["role"] == "assistant" for message in body["messages"]) + 1)
    if not body.get("stream"):
        choice = {"index": 0, "message": {"role": "assistant", "content": "".join(reply)}, "finish_reason": "stop"}
        return web.json_response({**ABOUT, "object": "chat.completion", "choices": [choice], "usage": USAGE})
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    for token in reply:
        await response.write(_choice({"content": token}))
        if prompt.startswith(SLOW):
            await asyncio.sleep(float(prompt.removeprefix(SLOW)))
    await response.write_eof(_choice({}, "stop") + _chunk(choices=[], usage=USAGE) + b"data: [DONE]\n\n")
    return response


async def _take_counts(request: web.Request) -> web.Response:
    counts = dict(COUNTS)
    COUNTS.clear()
    return web.json_response(counts)


async def _serve() -> None:
    app = web.Application()
    app.router.add_post("/v1/chat/completions", _complete)
    app.router.add_post("/v1/counts", _take_counts)
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=2048).start()
    print(f"http://127.0.0.1:{runner.addresses[0][1]}/v1", flush=True)
    await asyncio.Event().wait()


@contextmanager
def fake_model(home: Path) -> Iterator[str]:
    """Runs it in a process of its own, and gives its base URL."""
    command, root = [sys.executable, "-m", __name__], Path(__file__).parents[2]
    with subprocess.Popen(command, cwd=root, env=clean_environment(home), stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield process.stdout.readline().strip()
        finally:
            process.kill()


if __name__ == "__main__":
    asyncio.run(_serve())
