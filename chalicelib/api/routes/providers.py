"""Model providers and their catalogues."""

from chalicelib.api.call import Call
from chalicelib.api.routing import Routes
from chalicelib.platform.errors import NotFound
from chalicelib.providers.info import ModelInfo, ModelListing, ProviderChange, ProviderInfo
from chalicelib.resources.paging import Page, Paging, page_of

routes = Routes(__name__)


@routes.get("/v1/providers", needs="config:read", envelope="providers")
async def list_providers(call: Call, query: Paging) -> Page[ProviderInfo]:
    """List providers, with what each can do and whether it has a key."""
    providers = await call.runtime.models.providers()
    return await page_of(providers, lambda provider: f"{providers.index(provider):02d}", query)


@routes.get("/v1/providers/{type}", needs="config:read", envelope="provider")
async def get_provider(call: Call, type: str) -> ProviderInfo:
    """One provider."""
    for provider in await call.runtime.models.providers():
        if provider.type == type:
            return provider
    raise NotFound(f"There is no provider of the type {type[:200]!r}.")


@routes.get("/v1/providers/{type}/models", needs="config:read", envelope="models")
async def list_provider_models(call: Call, type: str, query: Paging) -> Page[ModelInfo]:
    """List a provider's models."""
    return await page_of(await call.runtime.models.catalogue(type), lambda model: model.id, query)


@routes.get("/v1/models", needs="config:read")
async def list_models(call: Call) -> ModelListing:
    """List the models of all configured providers."""
    return await call.runtime.models.all_models()


@routes.patch("/app/providers/{type}", needs="admin", envelope="provider")
async def patch_provider(call: Call, type: str, body: ProviderChange) -> ProviderInfo:
    """Save or remove a provider's key and address."""
    return await call.runtime.models.save_provider(type, body)
