"""A plug-in whose tools call the product with the session of the user who asked. The model never sees that session."""

import os
from typing import Annotated

import httpx2
from pydantic import Field

import skerry


async def _call(context: skerry.ToolContext, method: str, path: str) -> object:
    headers = {"Authorization": f"Bearer {context.secrets.get('session', 'none')}"}
    async with httpx2.AsyncClient(base_url=os.environ["PRODUCT_URL"], trust_env=False) as product:
        reply = await product.request(method, path, headers=headers)
    if reply.is_error:
        raise skerry.ToolError(reply.text)
    return reply.json()


@skerry.tool(repeatable=True)
async def list_orders(context: skerry.ToolContext) -> object:
    """Lists the user's orders."""
    return await _call(context, "GET", "/api/orders")


@skerry.tool(requires_approval=True)
async def ship_order(context: skerry.ToolContext, order_id: Annotated[str, Field(pattern=r"^\w+$")]) -> object:
    """Ships one of the user's orders."""
    return await _call(context, "POST", f"/api/orders/{order_id}/ship")
