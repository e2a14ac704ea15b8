"""What the API tells about providers and their models."""

from pydantic import Field

from chalicelib.resources.base import CamelModel


class Capabilities(CamelModel):
    supports_vision: bool
    supports_pdf_file: bool
    supports_tool_calling: bool
    supports_streaming: bool
    supports_extended_thinking: bool
    supports_prompt_caching: bool
    native_reasoning_blocks: bool
    requires_thought_signature: bool


class ProviderInfo(CamelModel):
    type: str
    display_name: str
    icon: str
    requires_api_key: bool
    has_api_key: bool
    capabilities: Capabilities
    configured: bool
    base_url: str | None = None
    key_variable: str | None = None


class ModelInfo(CamelModel):
    id: str
    """The vendor's own id. A run names the model `provider/id`."""
    provider: str
    display_name: str
    context_length: int | None = None


class ModelListing(CamelModel):
    models: list[ModelInfo]
    warnings: list[str]


class ProviderChange(CamelModel):
    """A field that is null is removed, and one that is absent is kept."""

    api_key: str | None = Field(default=None, repr=False)
    base_url: str | None = None
