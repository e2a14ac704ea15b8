"""The way in to every model. Importing this loads no HTTP library and no SDK."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

from chalicelib.platform.errors import Invalid, NotFound
from chalicelib.platform.ports import Platform
from chalicelib.providers.accounts import NOT_CONFIGURED, Account, Target, apply_change, find_account
from chalicelib.providers.admission import Admission, Caller
from chalicelib.providers.catalogue import list_models
from chalicelib.providers.completion import Completion
from chalicelib.providers.embeddings import embed
from chalicelib.providers.fitting import Lessons
from chalicelib.providers.info import Capabilities, ModelInfo, ModelListing, ProviderChange, ProviderInfo
from chalicelib.providers.local_model import LocalModel
from chalicelib.providers.messages import ModelError, ModelRequest, Reply, Sink
from chalicelib.providers.retries import RetryPolicy
from chalicelib.providers.transport.clients import Clients
from chalicelib.providers.vendor import Vendor, for_model
from chalicelib.providers.vendors import BUILTIN, VENDORS, split_model_name
from chalicelib.resources.anonymization import Anonymization
from chalicelib.resources.server_settings import ServerSettings, change_settings, read_settings

FIRST_MODEL_SECONDS = 60
"""How long a provider's first listed model is remembered."""
_CHOOSE = "Set a provider's key, such as ANTHROPIC_API_KEY or OPENAI_API_KEY, or name a model in SKERRY_MODEL."


def check_model_name(name: str) -> None:
    """Raises `ValueError` unless the name is `type/id` with a known type, or `builtin`."""
    split_model_name(name)


class Models:
    """Belongs to one event loop. Saved settings are read at each call, so a change takes effect everywhere at once."""

    def __init__(self, platform: Platform, local: LocalModel | None = None) -> None:
        self._platform = platform
        self._local = local
        self.admission, pace = Admission(platform), platform.pace
        self._clients = Clients(platform.settings.environ, pace.delta_seconds if pace.reads_on_the_beat else 0)
        self._lessons: Lessons = {}
        self._first_models: dict[str, tuple[Account, float, str]] = {}

    async def default_model(self) -> str:
        return await self._default(await read_settings(self._platform.table))

    async def complete(self, request: ModelRequest, sink: Sink | None = None, caller: Caller | None = None) -> Reply:
        """A `caller` waits its turn: see `ModelGate`, which handles `NoCapacity`."""
        settings = await read_settings(self._platform.table)
        names = request.models or [await self._default(settings)]
        return await Completion(self._clients, self._retry_policy, self._lessons, request, sink).run(
            names, partial(self._target, settings), partial(self.admission.admit, caller)
        )

    async def thinking_room(self, request: ModelRequest) -> int:
        """The most tokens that any of the request's models may think for."""
        names = request.models or [await self.default_model()]
        return max(for_model(*_split(name)).thinking_room(request) for name in names)

    async def capabilities(self, model: str | None) -> Capabilities:
        return self._as_served(for_model(*_split(model or await self.default_model()))).capabilities

    async def providers(self) -> list[ProviderInfo]:
        settings = await read_settings(self._platform.table)
        return [self._describe(vendor, settings) for vendor in VENDORS.values()]

    async def catalogue(self, provider_type: str) -> list[ModelInfo]:
        return await self._catalogue(_vendor(provider_type), await read_settings(self._platform.table))

    async def all_models(self) -> ModelListing:
        settings = await read_settings(self._platform.table)

        async def listing(vendor: Vendor) -> ModelListing:
            try:
                return ModelListing(models=await self._catalogue(vendor, settings), warnings=[])
            except ModelError as error:
                return ModelListing(models=[], warnings=[f"{vendor.type}: {error}"])

        listings = await asyncio.gather(*map(listing, VENDORS.values()))
        return ModelListing(
            models=[model for one in listings for model in one.models],
            warnings=[warning for one in listings for warning in one.warnings],
        )

    async def save_provider(self, provider_type: str, change: ProviderChange) -> ProviderInfo:
        vendor = _vendor(provider_type)
        if vendor.type == BUILTIN:
            raise Invalid("The built-in model has no key or base URL to set.")
        changed = partial(apply_change, vendor, self._platform, change=change)
        return self._describe(vendor, await change_settings(self._platform.table, changed))

    async def embed(
        self, model: str, texts: Sequence[str], anonymize: Anonymization | None = None
    ) -> list[list[float]]:
        vendor, _ = _split(model)
        if not vendor.embeds:
            able = ", ".join(other.type for other in VENDORS.values() if other.embeds)
            raise ModelError(f"{vendor.display_name} has no embeddings. Use one of {able}.", code="model_not_found")
        target = await self._target(await read_settings(self._platform.table), model)
        if anonymize:
            from chalicelib.providers.anonymiser.masking import mask_for_embedding

            texts = await mask_for_embedding(texts, anonymize)
        return await embed(self._clients, self._retry_policy, target, texts)

    async def warm_up(self) -> None:
        """Loads the HTTP library, so that the first run does not wait for it. Calls no provider."""
        await self._clients.load()

    async def aclose(self) -> None:
        await self._clients.aclose()

    @cached_property
    def _retry_policy(self) -> RetryPolicy:
        return RetryPolicy.read(self._platform.settings.environ)

    def _chosen(self, settings: ServerSettings) -> str | None:
        name = settings.default_model or self._platform.settings.model
        return f"{BUILTIN}/default" if name == BUILTIN else name

    def _account(self, vendor: Vendor, settings: ServerSettings) -> Account:
        if vendor.type != BUILTIN:
            return find_account(vendor, self._platform, settings)
        problem = "" if self._local else f"This server has no built-in model. {_CHOOSE}"
        return Account(vendor, named=self._local is not None, problem=problem)

    def _as_served(self, vendor: Vendor) -> Vendor:
        return replace(vendor, tools=self._local.calls_tools) if vendor.type == BUILTIN and self._local else vendor

    def _first_account(self, settings: ServerSettings) -> Account | None:
        """One that is set up wrongly still counts: its error helps more than a weaker model's answer would."""
        vendors = [vendor for vendor in VENDORS.values() if vendor.type != BUILTIN and vendor.may_be_default]
        accounts = [self._account(vendor, settings) for vendor in vendors]
        # A Cloudflare token with no account id is most likely there for something else.
        keyed = (one for one in accounts if one.key and (one.base_url or not one.vendor.base_url))
        return next(keyed, None) or next((one for one in accounts if one.named and not one.vendor.requires_key), None)

    async def _default(self, settings: ServerSettings) -> str:
        if name := self._chosen(settings):
            return name
        if account := self._first_account(settings):
            return f"{account.vendor.type}/{account.vendor.default_model or await self._first_model(account)}"
        if not self._local:
            raise ModelError(f"No model is configured. {_CHOOSE}", code=NOT_CONFIGURED)
        return f"{BUILTIN}/default"

    async def _first_model(self, account: Account) -> str:
        known = self._first_models.get(account.vendor.type)
        if known and known[0] == account and known[1] > time.monotonic():
            return known[2]
        listed = await list_models(self._clients, account)
        model_id = next((model.id for model in listed if "embed" not in model.id.lower()), None)
        if model_id is None:
            message = f"{account.vendor.display_name} lists no chat model. Install one, or name one in SKERRY_MODEL."
            raise ModelError(message, code="model_not_found")
        self._first_models[account.vendor.type] = (account, time.monotonic() + FIRST_MODEL_SECONDS, model_id)
        return model_id

    async def _target(self, settings: ServerSettings, name: str) -> Target:
        vendor, model_id = _split(name)
        account = self._account(vendor, settings).usable()
        if vendor.type != BUILTIN or self._local is None:
            return Target(account, for_model(vendor, model_id), model_id)
        if model_id not in ("default", self._local.model_id):
            message = f"The built-in model is {self._local.model_id}. Name it {BUILTIN}/default."
            raise ModelError(message, code="model_not_found")
        endpoint = await self._local.endpoint()
        account = Account(vendor, endpoint.base_url, endpoint.api_key, "the server's log", "the server's log")
        return Target(account, self._as_served(vendor), endpoint.model_id, endpoint.context_length)

    async def _catalogue(self, vendor: Vendor, settings: ServerSettings) -> list[ModelInfo]:
        account = self._account(vendor, settings).usable()
        if vendor.type == BUILTIN and self._local:
            return [ModelInfo(id="default", provider=BUILTIN, display_name=self._local.model_id)]
        if not self._is_configured(account, settings):
            message = f"{vendor.display_name} is not set up. Set {vendor.base_url_variable}={account.base_url}."
            raise ModelError(message, code=NOT_CONFIGURED)
        return await list_models(self._clients, account)

    def _is_configured(self, account: Account, settings: ServerSettings) -> bool:
        is_default = (self._chosen(settings) or "").startswith(f"{account.vendor.type}/")
        return not account.problem and (account.named or is_default)

    def _describe(self, vendor: Vendor, settings: ServerSettings) -> ProviderInfo:
        account = self._account(vendor, settings)
        return ProviderInfo(
            type=vendor.type,
            display_name=vendor.display_name,
            icon=vendor.icon,
            requires_api_key=vendor.requires_key,
            has_api_key=bool(account.key),
            capabilities=self._as_served(vendor).capabilities,
            configured=self._is_configured(account, settings),
            base_url=account.base_url or None,
            key_variable=None if vendor.type == BUILTIN else vendor.key_variable,
        )


def _vendor(provider_type: str) -> Vendor:
    if provider_type not in VENDORS:
        raise NotFound(f"There is no provider of that type. The types are {', '.join(VENDORS)}.")
    return VENDORS[provider_type]


def _split(name: str) -> tuple[Vendor, str]:
    """Names in requests were checked on the way in, so a bad one here is most likely the operator's."""
    try:
        return split_model_name(name)
    except ValueError as error:
        raise ModelError(f"{name!r} is no model: {error}. Check SKERRY_MODEL.", code="model_not_found") from None
