import asyncio
import threading

import httpx2
import psutil

from tests.support.server import text_of
from tests.support.vendors import Say


async def test_200_runs_stream_at_once_and_other_requests_are_answered_meanwhile(own_server, model, marker):
    """No run can finish until all have streamed and the other requests are done, so nothing here can be queueing."""
    server, streaming = own_server(), asyncio.Semaphore(0)
    model.script(marker, Say("a slow answer", hold=(release := threading.Event())))
    body = {"agentId": "general", "mode": "stream", "input": {"message": marker}}

    async def stream(client):
        events = []
        async with client.sse("/runs", method="POST", json=body) as frames:
            async for frame in frames:
                events.append({"type": frame.event} | frame.json())
                if events[-1].get("seq") == 2:
                    streaming.release()
        return text_of(events)

    limits = httpx2.Limits(max_connections=None)
    async with httpx2.AsyncClient(
        base_url=server.api.base_url, headers=server.api.headers, limits=limits, timeout=120
    ) as client:
        streams = asyncio.gather(*(stream(client) for _ in range(200)))
        for _ in range(200):
            await streaming.acquire()
        assert len(server.api.get("/runs?status=running").json()["runs"]) == 200
        assert server.ask("still there?")["content"] == "echo: still there?"
        assert psutil.Process(server.process.pid).num_threads() < 30
        release.set()
        assert await streams == ["a slow answer"] * 200
