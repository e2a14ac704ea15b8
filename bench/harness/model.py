"""A Chat Completions server that costs next to nothing. The first word of a prompt can choose how it answers."""

import asyncio
import json
import re
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from aiohttp import web

from tests.support.environment import clean_environment

SLOW = "pause "
"""A prompt such as `pause 0.5` gets its tokens that many seconds apart."""
CAPPED = "capped "
"""A prompt such as `capped 20 0.5` is refused while 20 such calls are under way, and otherwise takes 0.5 s."""
PACED = "paced "
"""A prompt such as `paced a1` gets `PROSE` as a real model writes it. `/sent/a1` then says when each token left."""
COUNTING = "count"
"""This prompt calls the tool `add` `TOOL_CALLS` times, each time with its last result, and answers with the total."""
NUMBERED = "turn "
"""A prompt such as `turn 7` gets that turn's answer, if the last answer was the sixth and all fits `CONTEXT_TOKENS`."""

TOKENS, TOOL_CALLS, PACE_SECONDS, CONTEXT_TOKENS = 20, 10, 0.02, 4096
PROSE = re.findall(
    r" ?\w+|\W",
    "Your parcel left our warehouse on Tuesday morning and reached the regional depot late that evening. The carrier "
    "tried to deliver it yesterday, but nobody answered the door, so it is now waiting at the pickup point beside the "
    "railway station. They will hold it for seven days. Bring a photo card and the reference from your confirmation "
    "email, because the staff cannot hand anything over without both. If that branch is awkward for you, I can ask for "
    "a second attempt instead, either on Friday afternoon or at any time next Monday. There is no charge for this. One "
    "item, the blue enamel kettle, was out of stock when we packed your order and will follow separately, probably "
    "within two weeks. You have not paid for it yet, and you may cancel it whenever you like before it ships. Should "
    "anything arrive damaged, keep the box, take a few pictures, and send them to us; we usually refund or replace "
    "broken goods on the same working day. Which suits you, and shall I keep it?",
)
COUNTS: Counter[str] = Counter()
SENT_AT: dict[str, list[float]] = {}
USAGE = {"prompt_tokens": 10, "completion_tokens": TOKENS, "total_tokens": 10 + TOKENS}
ABOUT = {"id": "chatcmpl-1", "created": 1, "model": "fake"}

Json = dict[str, Any]


def tokens(turn: int) -> list[str]:
    """The usual answer. It names the turn, so lost history shows."""
    return [f"turn{turn}", *(f" word{place}" for place in range(1, TOKENS))]


def _chunk(**fields: object) -> bytes:
    return b"data: %s\n\n" % json.dumps({**ABOUT, "object": "chat.completion.chunk", **fields}).encode()


def _choice(delta: Json, finish_reason: str | None = None) -> bytes:
    return _chunk(choices=[{"index": 0, "delta": delta, "finish_reason": finish_reason}])


def _refusal(status: type[web.HTTPError], message: str, **more: str) -> web.HTTPError:
    return status(text=json.dumps({"error": {"message": message, **more}}), content_type="application/json")


async def _wait_if_there_is_room(cap: float, seconds: float) -> None:
    COUNTS["calls"] += 1
    if COUNTS["open"] >= cap:
        raise _refusal(web.HTTPTooManyRequests, "Too many calls at once.")
    COUNTS["open"] += 1
    COUNTS["most open"] = max(COUNTS["most open"], COUNTS["open"])
    try:
        await asyncio.sleep(seconds)
    finally:
        COUNTS["open"] -= 1


def _numbered_turn(messages: list[Json], turn: int) -> list[str]:
    if (size := sum(len(message["content"]) for message in messages) // 4) > CONTEXT_TOKENS:
        limit = f"This model's maximum context length is {CONTEXT_TOKENS} tokens."
        message = f"{limit} However, your messages resulted in {size} tokens."
        raise _refusal(web.HTTPBadRequest, message, code="context_length_exceeded")
    return tokens(turn) if turn == 1 or messages[-2]["content"] == "".join(tokens(turn - 1)) else ["History is lost."]


def _counted(messages: list[Json]) -> list[Json]:
    total = int(messages[-1]["content"]) if messages[-1]["role"] == "tool" else 0
    if total == TOOL_CALLS:
        return [{"content": str(total)}]
    function = {"name": "add", "arguments": json.dumps({"a": total, "b": 1})}
    return [{"tool_calls": [{"index": 0, "id": f"call_{total}", "type": "function", "function": function}]}]


def _deltas(messages: list[Json], prompt: str) -> list[Json]:
    if prompt == COUNTING:
        return _counted(messages)
    if prompt.startswith(PACED):
        reply = PROSE
    elif prompt.startswith(NUMBERED):
        reply = _numbered_turn(messages, int(prompt.removeprefix(NUMBERED)))
    else:
        reply = tokens(sum(message["role"] == "assistant" for message in messages) + 1)
    return [{"content": token} for token in reply]


async def _complete(request: web.Request) -> web.StreamResponse:
    body = await request.json()
    prompt = next(message["content"] for message in reversed(body["messages"]) if message["role"] == "user")
    if prompt.startswith(CAPPED):
        await _wait_if_there_is_room(*map(float, prompt.split()[1:3]))
    deltas = _deltas(body["messages"], prompt)
    finish = "tool_calls" if "tool_calls" in deltas[0] else "stop"
    if not body.get("stream"):
        whole = deltas[0] if finish == "tool_calls" else {"content": "".join(delta["content"] for delta in deltas)}
        choice = {"index": 0, "message": {"role": "assistant", **whole}, "finish_reason": finish}
        return web.json_response({**ABOUT, "object": "chat.completion", "choices": [choice], "usage": USAGE})
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    for delta in deltas:
        await response.write(_choice(delta))
        if prompt.startswith(SLOW):
            await asyncio.sleep(float(prompt.removeprefix(SLOW)))
        elif prompt.startswith(PACED):
            (times := SENT_AT.setdefault(prompt.removeprefix(PACED), [])).append(time.time())
            await asyncio.sleep(times[0] + len(times) * PACE_SECONDS - time.time())
    await response.write_eof(_choice({}, finish) + _chunk(choices=[], usage=USAGE) + b"data: [DONE]\n\n")
    return response


async def _take_counts(request: web.Request) -> web.Response:
    counts = dict(COUNTS)
    COUNTS.clear()
    return web.json_response(counts)


async def _take_times(request: web.Request) -> web.Response:
    return web.json_response(SENT_AT.pop(request.match_info["name"]))


async def _serve() -> None:
    app = web.Application()
    app.router.add_post("/v1/chat/completions", _complete)
    app.router.add_post("/v1/counts", _take_counts)
    app.router.add_post("/v1/sent/{name}", _take_times)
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
