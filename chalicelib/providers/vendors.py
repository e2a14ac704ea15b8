"""The providers, one row each. When several have a key, the first of them gives the default model."""

from collections.abc import Mapping

from chalicelib.platform.errors import Invalid
from chalicelib.providers.vendor import Vendor

BUILTIN = "builtin"

_ROWS = (
    Vendor(
        type="anthropic",
        display_name="Anthropic",
        icon="🅰️",
        protocol="anthropic",
        base_url="https://api.anthropic.com",
        api_path="/v1",
        key_variables=("ANTHROPIC_API_KEY",),
        default_model="claude-sonnet-5-6",
        pdfs=True,
        reasoning="budget",
        signs_thinking=True,
        caching="marks",
        default_max_tokens=8192,
    ),
    Vendor(
        type="openai",
        display_name="OpenAI",
        icon="🌀",
        protocol="responses",
        base_url="https://api.openai.com/v1",
        key_variables=("OPENAI_API_KEY",),
        default_model="gpt-6.1-terra",
        embeds=True,
        pdfs=True,
        reasoning="object",
        signs_thinking=True,
        caching="key",
    ),
    Vendor(
        type="google",
        display_name="Google Gemini",
        icon="✨",
        base_url="https://generativelanguage.googleapis.com/v1beta/openai",
        key_variables=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        default_model="gemini-flash-latest",
        embeds=True,
        signs_calls=True,
        tool_schemas="simple",
        output_schemas="grammar",
    ),
    Vendor(
        type="openrouter",
        display_name="OpenRouter",
        icon="🔀",
        base_url="https://openrouter.ai/api/v1",
        key_variables=("OPENROUTER_API_KEY",),
        default_model="openrouter/auto",
        embeds=True,
        pdfs=True,
        reasoning="object",
        signs_thinking=True,
        caching="marks",
    ),
    Vendor(
        type="ollama",
        display_name="Ollama",
        icon="🦙",
        base_url="http://localhost:11434/v1",
        requires_key=False,
        embeds=True,
        tool_schemas="simple",
        output_schemas="grammar",
    ),
    Vendor(
        type="poe",
        display_name="Poe",
        icon="💬",
        base_url="https://api.poe.com/v1",
        key_variables=("POE_API_KEY",),
        default_model="claude-sonnet-4.6",
        reasoning=None,
        output_schemas=None,
    ),
    Vendor(
        type="mlx",
        display_name="MLX",
        icon="🍎",
        base_url="http://localhost:8080/v1",
        requires_key=False,
        images=False,
        reasoning=None,
        starts_thinking=None,
        output_schemas=None,
        default_max_tokens=4096,  # its own default is 512
    ),
    Vendor(
        type="perplexity",
        display_name="Perplexity",
        icon="🔎",
        protocol="responses",
        base_url="https://api.perplexity.ai/v1",
        key_variables=("PERPLEXITY_API_KEY",),
        default_model="perplexity/sonar",
        fixed_catalogue=("perplexity/sonar", "openai/gpt-5.5", "anthropic/claude-sonnet-4-6"),
        reasoning="object",
        signs_calls=True,
        searches=True,
        output_schemas="response_format",
    ),
    Vendor(
        type="baseten",
        display_name="Baseten",
        icon="🧱",
        base_url="https://inference.baseten.co/v1",
        key_variables=("BASETEN_API_KEY",),
    ),
    Vendor(
        type="cloudflare",
        display_name="Cloudflare AI Gateway",
        icon="☁️",
        base_url="https://api.cloudflare.com/client/v4/accounts/{}/ai/v1",
        address_variables=("CLOUDFLARE_ACCOUNT_ID",),
        key_variables=("CLOUDFLARE_API_TOKEN",),
        header_variables=(("cf-aig-gateway-id", "CLOUDFLARE_GATEWAY_ID", "default"),),
        default_model="openai/gpt-5.5",
        fixed_catalogue=(),
    ),
    Vendor(
        type="openai-compatible",
        display_name="OpenAI-compatible server",
        icon="🔌",
        requires_key=False,
        embeds=True,
        starts_thinking=None,
        output_schemas="grammar",
    ),
    Vendor(
        type="bedrock",
        display_name="Amazon Bedrock",
        icon="⛰️",
        protocol="bedrock",
        base_url="https://bedrock-runtime.{}.amazonaws.com",
        address_variables=("AWS_REGION", "AWS_DEFAULT_REGION"),
        requires_key=False,
        default_model="global.anthropic.claude-sonnet-5-5",
        fixed_catalogue=(
            "global.anthropic.claude-sonnet-5-5",
            "global.anthropic.claude-opus-5-5",
            "global.anthropic.claude-sonnet-4-6",
            "global.anthropic.claude-haiku-4-5-20251001-v1:0",
        ),
        pdfs=True,
        reasoning="budget",
        signs_thinking=True,
        caching="marks",
        default_max_tokens=8192,
    ),
    Vendor(
        type="azure",
        display_name="Azure OpenAI",
        icon="🔷",
        protocol="responses",
        base_url="{}",
        address_variables=("AZURE_OPENAI_ENDPOINT",),
        api_path="/openai/v1",
        key_variables=("AZURE_OPENAI_API_KEY",),
        may_be_default=False,
        embeds=True,
        pdfs=True,
        reasoning="object",
        signs_thinking=True,
        caching="key",
    ),
    Vendor(
        type=BUILTIN,
        display_name="Built-in model",
        icon="🪨",
        requires_key=False,
        images=False,
        reasoning=None,
        tool_schemas="simple",
        output_schemas="grammar",
        default_max_tokens=2048,  # a small model can repeat itself until the context is full
    ),
)

VENDORS = {vendor.type: vendor for vendor in _ROWS}


def split_model_name(name: str) -> tuple[Vendor, str]:
    """Raises `ValueError` unless the name is `type/id` with a known type, or `builtin`."""
    provider_type, _, model_id = (f"{BUILTIN}/default" if name == BUILTIN else name).partition("/")
    if provider_type not in VENDORS:
        raise ValueError(f"a model is named type/id, such as openai/gpt-5.5, and the types are {', '.join(VENDORS)}")
    if not model_id or model_id != model_id.strip() or not model_id.isprintable():
        raise ValueError(f"a model's id must follow {provider_type}/, with no spaces around it or control characters")
    return VENDORS[provider_type], model_id


def require_model_names(names: Mapping[str, str | None]) -> None:
    """Raises `Invalid` for a malformed name in a caller's input. Each name is keyed by the path of its field."""
    for path, name in names.items():
        try:
            if name is not None:
                split_model_name(name)
        except ValueError as error:
            raise Invalid.field(path, str(error)) from None
