"""The API's own description."""

import asyncio
from functools import cache
from typing import cast

from chalice.app import Response

from chalicelib.api.access import ANYONE
from chalicelib.api.application import Application
from chalicelib.api.call import Call
from chalicelib.api.openapi import Schema, document
from chalicelib.api.replies import json_reply
from chalicelib.api.routing import Routes

routes = Routes(__name__, ANYONE)


@cache
def _document() -> Schema:
    return document(cast(Application, routes.current_app).all_routes)


@routes.get("/v1/openapi.json", needs="public", replies={200: ("application/json",)})
async def get_openapi(call: Call) -> Response:
    """This document."""
    return json_reply(await asyncio.to_thread(_document) | {"servers": [{"url": call.base_url}]})
