"""Starts Skerry on a data folder of its own, creates the agent, and serves the product."""

import argparse
import asyncio
import os
import re
import secrets
import socket
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import httpx2
from aiohttp import web
from product import AGENT, Product

PLUGIN = Path(__file__).with_name("order_tools.py")
COPILOT = {
    "id": AGENT,
    "userApprovals": True,
    "defaultSettings": {
        "systemPrompt": "You help a shop with its orders. Highlight an order that you speak of. Answer in brief, "
        "plain text.",
        "enabledTools": {"list_orders": True, "ship_order": True},
    },
}


@asynccontextmanager
async def running_skerry(product_url: str) -> AsyncIterator[httpx2.AsyncClient]:
    token = secrets.token_urlsafe()
    env = os.environ | {"SKERRY_API_TOKEN": token, "SKERRY_PLUGINS": str(PLUGIN), "PRODUCT_URL": product_url}
    with tempfile.TemporaryDirectory() as data:
        arguments = ["-m", "skerry", "serve", "--port", "0", "--data-dir", data]
        server = await asyncio.create_subprocess_exec(
            sys.executable, *arguments, env=env, stdout=asyncio.subprocess.PIPE
        )
        try:
            assert server.stdout
            while not (listening := re.search(rb"listening on http://localhost:(\d+)", await server.stdout.readline())):
                if server.stdout.at_eof():
                    raise SystemExit("Skerry did not start.")
            url, headers = f"http://127.0.0.1:{int(listening[1])}/v1", {"Authorization": f"Bearer {token}"}
            async with httpx2.AsyncClient(base_url=url, headers=headers, timeout=60, trust_env=False) as client:
                yield client
        finally:
            with suppress(ProcessLookupError):
                server.terminate()
            await server.communicate()


async def main(port: int) -> None:
    listener = socket.create_server(("127.0.0.1", port))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    async with running_skerry(url) as skerry:
        (await skerry.post("/agents", json=COPILOT)).raise_for_status()
        app = web.Application()
        app.add_routes(Product(skerry, url).routes())
        await (runner := web.AppRunner(app)).setup()
        await web.SockSite(runner, listener).start()
        print(f"Open {url}", flush=True)
        await asyncio.Event().wait()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=3850)
    with suppress(KeyboardInterrupt):
        asyncio.run(main(parser.parse_args().port))
