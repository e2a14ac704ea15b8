"""The API's own description."""

import asyncio
from functools import cache

from chalice.app import Response

from chalicelib.api.access import ANYONE
from chalicelib.api.call import Call
from chalicelib.api.openapi import Schema, document
from chalicelib.api.replies import json_reply
from chalicelib.api.routing import Routes

routes = Routes(__name__, ANYONE)


@cache
def _document() -> Schema:
    methods = routes.current_app.routes.values()
    return document([entry.view_function for entries in methods for entry in entries.values()])  # type: ignore[misc]


@routes.get("/v1/openapi.json", replies={200: ("application/json",)})
async def get_openapi(call: Call) -> Response:
    """This document."""
    return json_reply(await asyncio.to_thread(_document) | {"servers": [{"url": call.base_url}]})
