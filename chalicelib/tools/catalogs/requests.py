"""Sending one request through a catalogue. Every hop is checked before it leaves, and gets its credentials after."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import parse_qs, urljoin, urlsplit

from pydantic import JsonValue

from chalicelib.platform.egress import cause_of, egress
from chalicelib.platform.errors import TooLarge
from chalicelib.resources.actions import Query
from chalicelib.resources.agent_secrets import catalog_slot, read_secrets
from chalicelib.resources.api_catalogs import VISITOR_ID, ApiCatalog, Endpoint, Parameter
from chalicelib.resources.base import CamelModel
from chalicelib.resources.principal import signed_id
from chalicelib.resources.scope import Scope
from chalicelib.resources.templates import PLACEHOLDER
from chalicelib.tools.catalogs.paths import Match, NotInCatalog, match
from chalicelib.tools.catalogs.styles import query_fields, structured, styled_path
from chalicelib.tools.hiding import hidden, spellings
from chalicelib.tools.openapi_request import Field, encoded_body, fields_of, with_query
from chalicelib.tools.tool import ToolError
from chalicelib.tools.user_values import NO_SECRETS, RunSecrets, UserValues

if TYPE_CHECKING:
    import httpx2

V = TypeVar("V")

READS = ("GET", "HEAD")
MOST_HOPS = 5
EXCHANGE_SECONDS = 50
REPLY_BYTES = 5 * 2**20


@dataclass(frozen=True)
class ApiRequest:
    method: str
    path: str
    query: Query = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)
    body: JsonValue = None


class ApiReply(CamelModel):
    status: int
    text: str


@dataclass(frozen=True)
class CatalogClient:
    """A catalogue as one caller may use it."""

    scope: Scope
    agent_id: str
    catalog: ApiCatalog
    public_only: bool = False
    secrets: RunSecrets = NO_SECRETS

    @property
    def _user(self) -> UserValues:
        return UserValues(self.scope.principal, self.secrets)

    @property
    def endpoints(self) -> list[Endpoint]:
        return [endpoint for endpoint in self.catalog.endpoints if endpoint.public or not self.public_only]

    def admit(self, request: ApiRequest) -> ApiRequest:
        """The request as it will leave, with its bound parameters filled."""
        found = match(self.catalog, request.method, request.path)
        endpoint = found.endpoint
        if self.public_only and not endpoint.public:
            raise NotInCatalog(f"{request.method} {request.path[:200]!r} is not open to visitors, so nothing was sent.")
        _check_names(endpoint, "query", request.query, partial(query_fields, endpoint))
        if endpoint.takes_form and request.body is not None:
            if not isinstance(form := structured(request.body), dict):
                raise NotInCatalog(f"{endpoint.path} takes an object of form fields as its body, so nothing was sent.")
            _check_names(endpoint, "body", form, partial(fields_of, styles=endpoint.body_encoding or {}))
            request = replace(request, body=form)
        return self._bound(request, found) if endpoint.bound else replace(request, path=found.path)

    def _value(self, endpoint: Endpoint, bound: Parameter) -> str:
        template, visitor_id = bound.value or "", self.scope.principal.visitor_id or ""
        if VISITOR_ID in PLACEHOLDER.findall(template) and not signed_id(visitor_id):
            raise NotInCatalog(f"{endpoint.path} is only for a visitor who has signed in, so nothing was sent.")
        return (self._user.header if bound.place == "header" else self._user.text)(template, **{VISITOR_ID: visitor_id})

    def _filled_path(self, found: Match, values: Mapping[str, str]) -> str:
        """The refusal does not quote the path, which may hold a secret."""
        filled = Match(found.endpoint, {**found.values, **values}).path
        with suppress(NotInCatalog):
            if match(self.catalog, found.endpoint.method, filled).endpoint is found.endpoint:
                return filled
        raise NotInCatalog(f"This caller's id or secret cannot stand in {found.endpoint.path}, so nothing was sent.")

    def _bound(self, request: ApiRequest, found: Match) -> ApiRequest:
        path, query, header, body = (
            {each.name: self._value(found.endpoint, each) for each in found.endpoint.bound if each.place == place}
            for place in ("path", "query", "header", "body")
        )
        if body and not isinstance(request.body, dict | None):
            raise NotInCatalog(f"{found.endpoint.path} takes a JSON object as its body, so nothing was sent.")
        given_body = request.body if isinstance(request.body, dict) else {}
        return replace(
            request,
            path=self._filled_path(found, path),
            query={**_without(request.query, query), **query},
            headers={**_without(request.headers, header), **header},
            body={**_without(given_body, body), **body} if body else request.body,
        )

    async def _credentials(self) -> dict[str, str]:
        """Returns the catalogue's headers, filled in for this caller."""
        stored = await read_secrets(self.scope, self.agent_id)
        headers = stored.headers.get(catalog_slot(self.catalog.id, self.catalog.base_url), {})
        return {name: self._user.header(value) for name, value in headers.items()}

    async def send(self, request: ApiRequest) -> ApiReply:
        try:
            return await self._exchange(request)
        except ToolError as error:
            raise self.secrets.hide_error(error) from None

    def _redacted(self, text: str, credentials: Mapping[str, str]) -> str:
        values = (value for name, value in credentials.items() if not name.lower().startswith(("accept", "content-")))
        secrets = {value.split()[-1] for value in values} - {*self._user.ids.values()}
        return self.secrets.hide_text(hidden(text, spellings(secrets)))

    async def _exchange(self, request: ApiRequest) -> ApiReply:
        import httpx2

        request, credentials = self.admit(request), await self._credentials()
        writes, url = request.method not in READS, self._url(request)
        try:
            async with (
                asyncio.timeout(EXCHANGE_SECONDS),
                egress(self.scope.platform, chosen_by="operator", max_bytes=REPLY_BYTES) as client,
            ):
                for _ in range(MOST_HOPS):
                    described, content = self._body(request)
                    headers = httpx2.Headers(described, "utf-8")
                    headers.update(httpx2.Headers({**_without(request.headers, credentials), **credentials}, "utf-8"))
                    response = await client.request(request.method, url, headers=headers, content=content)
                    if not response.has_redirect_location:
                        return ApiReply(status=response.status_code, text=self._redacted(response.text, credentials))
                    request = self._redirected(request, url, response, writes)
                    url = self._url(request, is_styled=True)
        except (httpx2.HTTPError, httpx2.InvalidURL, TooLarge, TimeoutError) as error:
            raise unanswered(f"The API {self.catalog.id!r}", error, writes=writes) from None
        raise _failure(f"The API {self.catalog.id!r} redirected more than {MOST_HOPS} times.", unsure=writes)

    def _url(self, request: ApiRequest, *, is_styled: bool = False) -> str:
        """The values of a redirect are already in their styles."""
        found = match(self.catalog, request.method, request.path)
        path = request.path if is_styled else styled_path(self.catalog, found)
        fields = query_fields(None if is_styled else found.endpoint, request.query)
        return with_query(self.catalog.base_url.rstrip("/") + path, fields)

    def _body(self, request: ApiRequest) -> tuple[dict[str, str], bytes | None]:
        if request.body is None:
            return {}, None
        endpoint = match(self.catalog, request.method, request.path).endpoint
        media_type = endpoint.body_type or "application/json"
        return {"Content-Type": media_type}, encoded_body(media_type, request.body, endpoint.body_encoding or {})

    def _redirected(self, request: ApiRequest, url: str, response: httpx2.Response, writes: bool) -> ApiRequest:
        """The refusal does not quote the location, which may hold a credential."""
        refusal = _failure("The API redirected outside its catalogue, which was not followed.", unsure=writes)
        try:
            base = urlsplit(self.catalog.base_url.rstrip("/"))
            target = urlsplit(urljoin(url, response.headers["location"]))
            if target[:2] != base[:2] or not target.path.startswith(f"{base.path}/"):
                raise refusal
            if response.status_code not in (307, 308) and request.method not in READS:
                request = replace(request, method="GET", body=None)
            query: Query = {name: [*values] for name, values in parse_qs(target.query, keep_blank_values=True).items()}
            return self.admit(replace(request, path=target.path.removeprefix(base.path), query=query))
        except (ValueError, NotInCatalog):
            raise refusal from None


def _check_names(
    endpoint: Endpoint, place: str, given: Mapping[str, V], fields: Callable[[dict[str, V]], list[Field]]
) -> None:
    """`_method` changes the method in several frameworks. Beside a bound name, `user[]` could stand in for `user`."""
    declared = {each.name for each in endpoint.parameters or [] if each.place == place}
    if place == "body" and isinstance(properties := (endpoint.body_schema or {}).get("properties"), dict):
        declared |= properties.keys()
    unknown = given.keys() - declared
    for name, value in given.items():  # an exploded object's keys become names of their own
        unknown |= {sent for sent, _ in fields({name: value}) if sent != name and not sent.startswith(f"{name}[")}
    for name in unknown:
        if endpoint.bound or name.lower() == "_method":
            raise NotInCatalog(f"{endpoint.path} has no {place} parameter {name[:100]!r}, so nothing was sent.")


def unanswered(who: str, error: Exception, *, writes: bool) -> ToolError:
    import httpx2

    left = not isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout)
    return _failure(f"{who} gave no usable reply: {cause_of(error)}.", unsure=writes and left)


def _failure(message: str, *, unsure: bool) -> ToolError:
    if unsure:
        return ToolError(f"{message} It may have taken effect: check before you repeat it.", code="outcome_unknown")
    return ToolError(message)


def _without(given: Mapping[str, V], taken: Mapping[str, str]) -> dict[str, V]:
    names = {name.casefold() for name in taken}
    return {name: value for name, value in given.items() if name.casefold() not in names}
