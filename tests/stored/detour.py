"""A server plug-in that sends requests for the stored address to a receiver that the maker or the test started.

A folder cannot hold a real address: when it is opened, that port is someone else's.
"""

import os

from chalicelib.platform.guarded_transport import GuardedTransport
from tests.support import plugin

HOST = "stored.invalid"
STORED_URL = f"http://{HOST}"


def environment(model, vendors):
    """For the server that writes a folder, and for the one that opens it."""
    own = {
        "SKERRY_PLUGINS": f"{plugin.__name__},{__name__}",
        "SKERRY_EMBEDDINGS": "openai-compatible/scripted-embedding",
        "DETOUR_PORT": str(vendors.port),
    }
    return model.environment() | vendors.environment() | plugin.ENVIRONMENT | own


def plug_in(runtime):
    send = GuardedTransport.handle_async_request

    async def repointed(transport, request):
        if request.url.host == HOST:
            request.url = request.url.copy_with(host="127.0.0.1", port=int(os.environ["DETOUR_PORT"]))
        return await send(transport, request)

    GuardedTransport.handle_async_request = repointed
