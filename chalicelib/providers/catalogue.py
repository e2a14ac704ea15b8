"""The models that a provider lists."""

import asyncio
from urllib.parse import urlencode

from pydantic import AliasChoices, BaseModel, Field, ValidationError

from chalicelib.providers.accounts import Account
from chalicelib.providers.errors import UNREACHABLE, CallFailed, vendor_error
from chalicelib.providers.info import ModelInfo
from chalicelib.providers.transport.clients import Clients

TIMEOUT_SECONDS = 15
PAGE_SIZE = 1000
"""The most that Anthropic gives at once. The other vendors' lists have no pages."""


class _Entry(BaseModel, defer_build=True):
    id: str
    name: str | None = Field(default=None, validation_alias=AliasChoices("display_name", "name"))
    context_length: int | None = Field(
        default=None,
        validation_alias=AliasChoices("context_length", "max_input_tokens", "max_model_len"),
    )
    lifecycle: str | None = None


class _Page(BaseModel, defer_build=True):
    data: list[_Entry] | None
    """Ollama gives null when it has no models."""
    has_more: bool = False


async def list_models(clients: Clients, account: Account) -> list[ModelInfo]:
    vendor = account.usable().vendor
    if vendor.fixed_catalogue is not None:
        return [ModelInfo(id=name, provider=vendor.type, display_name=name) for name in vendor.fixed_catalogue]

    http = await clients.http(account)
    paged = vendor.protocol == "anthropic"
    entries: dict[str, _Entry] = {}
    path = first_page = f"/models?limit={PAGE_SIZE}" if paged else "/models"
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            while True:
                page = _Page.model_validate_json(await http.read(await http.call(path)))
                # Google lists `models/gemini-…`, and is called without the prefix.
                prefix = "models/" if vendor.type == "google" else ""
                entries |= {entry.id.removeprefix(prefix): entry for entry in page.data or ()}
                if not (paged and page.has_more and page.data):
                    break
                path = f"{first_page}&{urlencode({'after_id': page.data[-1].id})}"
    except ValidationError:
        raise vendor_error(account, 200, "") from None
    except TimeoutError:
        raise CallFailed(
            f"{vendor.display_name} did not list its models in {TIMEOUT_SECONDS} seconds. Check {account.url_source}.",
            code=UNREACHABLE,
        ) from None
    return [
        ModelInfo(id=name, provider=vendor.type, display_name=entry.name or name, context_length=entry.context_length)
        for name, entry in entries.items()
        if entry.lifecycle != "retired"
    ]
