"""The product's back end: accounts, their orders, and its page."""

import secrets
from dataclasses import asdict, dataclass
from pathlib import Path

import httpx2
from aiohttp import web

PAGE = Path(__file__).with_name("page")
AGENT = "copilot"


@dataclass
class Order:
    id: str
    item: str
    total: int
    status: str = "open"


class Product:
    def __init__(self, skerry: httpx2.AsyncClient, origin: str) -> None:
        self._skerry, self._origin = skerry, origin
        self._sessions: dict[str, str] = {}
        self._orders = {
            "bakery": [Order("B1", "Rye loaves", 120), Order("B2", "Wedding cake", 480), Order("B3", "Buns", 35)],
            "florist": [Order("F1", "Tulips", 60), Order("F2", "Wreath", 210)],
        }

    def routes(self) -> list[web.AbstractRouteDef]:
        return [
            web.post("/api/sign-in/{account}", self.sign_in),
            web.get("/api/orders", self.list_orders),
            web.post("/api/orders/{id}/ship", self.ship),
            web.get("/", self.page),
            web.static("/page", PAGE),
        ]

    async def page(self, request: web.Request) -> web.FileResponse:
        return web.FileResponse(PAGE / "index.html")

    async def sign_in(self, request: web.Request) -> web.Response:
        if (account := request.match_info["account"]) not in self._orders:
            raise web.HTTPNotFound(text="There is no such account.")
        wanted = {"userId": account, "agentIds": [AGENT], "origins": [self._origin], "ttlSeconds": 86_400}
        issued = (await self._skerry.post("/user-tokens", json=wanted)).raise_for_status().json()
        self._sessions[session := secrets.token_urlsafe()] = account
        copilot = {"url": str(self._skerry.base_url), "agentId": AGENT, "token": issued["token"]}
        return web.json_response({"account": account, "session": session, "copilot": copilot})

    async def list_orders(self, request: web.Request) -> web.Response:
        return web.json_response([asdict(order) for order in self._own_orders(request)])

    async def ship(self, request: web.Request) -> web.Response:
        for order in self._own_orders(request):
            if order.id == request.match_info["id"]:
                order.status = "shipped"
                return web.json_response(asdict(order))
        raise web.HTTPNotFound(text="You have no such order.")

    def _own_orders(self, request: web.Request) -> list[Order]:
        """The page and the agent's tools pass the same check."""
        if account := self._sessions.get(request.headers.get("Authorization", "").removeprefix("Bearer ")):
            return self._orders[account]
        raise web.HTTPUnauthorized(text="Sign in first.")
