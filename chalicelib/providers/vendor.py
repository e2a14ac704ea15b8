"""What can differ between vendors, and between one vendor's models. The wire protocols act on these fields."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Literal

from chalicelib.providers.info import Capabilities
from chalicelib.providers.messages import ModelRequest
from chalicelib.resources.server_settings import Reasoning

THINKING_TOKENS = {"none": 0, "low": 2048, "medium": 8192, "high": 16_384}


@dataclass(frozen=True, kw_only=True)
class Vendor:
    type: str
    display_name: str
    icon: str
    protocol: Literal["chat", "responses", "anthropic", "bedrock"] = "chat"

    base_url: str | None = None
    """`{}` stands for the first of `address_variables` that is set."""
    address_variables: tuple[str, ...] = ()
    api_path: str = ""
    """What is added to a base URL that does not end with it."""
    key_variables: tuple[str, ...] = ()
    requires_key: bool = True
    header_variables: tuple[tuple[str, str, str], ...] = ()
    """Each is a header, the variable that sets it, and its default."""
    default_model: str | None = None
    """Without one, the first model that the provider lists is the default."""
    may_be_default: bool = True
    """False if its models have names that only the operator knows, so that a key alone chooses none."""
    fixed_catalogue: tuple[str, ...] | None = None
    embeds: bool = False

    tools: bool = True
    images: bool = True
    pdfs: bool = False
    temperature: bool = True
    reasoning: Literal["effort", "object", "budget", "adaptive"] | None = "effort"
    """How it is asked to think: `reasoning_effort`, a `reasoning` object, or one of Anthropic's two ways."""
    thinks: Literal["when_asked", "by_default", "always"] = "when_asked"
    """A model that `always` thinks is asked for low effort in place of none."""
    starts_thinking: bool | None = False
    """Its chat template opens the reasoning, so unparsed content is thinking up to a closing mark. None is unknown."""
    fences_calls: bool = False
    """It writes a tool call as a Markdown code block, which from any other model is an example."""
    reasons_with_tools: bool = True
    signs_thinking: bool = False
    binds_thinking: bool = False
    """Signed thinking is refused once the system prompt, the tools or an earlier message has changed."""
    signs_calls: bool = False
    searches: bool = False
    """It has a web search of its own, which a request must switch on."""
    caching: Literal["marks", "key"] | None = None
    tool_schemas: Literal["full", "simple"] = "full"
    output_schemas: Literal["strict", "grammar", "response_format"] | None = "strict"
    """`grammar` takes any schema but then cannot call tools. `response_format` is Perplexity's form of Responses."""
    max_tokens_field: str = "max_tokens"
    default_max_tokens: int | None = None
    context_length: int | None = None
    """In tokens. Where it is unknown or too high, the vendor's first refusal teaches it."""
    longest_image_side: int | None = None

    def effort(self, request: ModelRequest) -> Reasoning | None:
        return "low" if request.reasoning == "none" and self.thinks == "always" else request.reasoning

    def thinking_room(self, request: ModelRequest) -> int:
        """The tokens that the model may think for."""
        asked = self.effort(request) if self.reasoning else None
        wanted = THINKING_TOKENS[asked or ("none" if self.thinks == "when_asked" else "medium")]
        return wanted if request.thinking_tokens is None else min(wanted, request.thinking_tokens)

    def output_limit(self, request: ModelRequest) -> int | None:
        """The limit to send. Vendors count thinking against it."""
        if not request.max_output_tokens:
            return self.default_max_tokens
        return request.max_output_tokens + (self.thinking_room(request) if request.thinking_tokens else 0)

    @property
    def base_url_variable(self) -> str:
        return f"{self._prefix}_BASE_URL"

    @property
    def all_key_variables(self) -> tuple[str, ...]:
        """In order of precedence."""
        return (f"{self._prefix}_API_KEY", *self.key_variables)

    @property
    def key_variable(self) -> str:
        """The one to recommend."""
        return (self.key_variables or self.all_key_variables)[0]

    @property
    def _prefix(self) -> str:
        return "SKERRY_" + self.type.upper().replace("-", "_")

    @property
    def capabilities(self) -> Capabilities:
        return Capabilities(
            supports_vision=self.images,
            supports_pdf_file=self.pdfs,
            supports_tool_calling=self.tools,
            supports_streaming=True,
            supports_extended_thinking=self.reasoning is not None,
            supports_prompt_caching=self.caching is not None,
            native_reasoning_blocks=self.signs_thinking,
            requires_thought_signature=self.signs_calls,
        )


_CLAUDE = ("anthropic", "bedrock")
_GPT = ("openai", "azure")
_GATEWAYS = ("cloudflare", "openai-compatible")
_OPEN_MODELS = ("openai-compatible", "ollama", "mlx", "baseten")
_STARTS_THINKING = r"deepseek-r1|qwq|qwen3\.[5-9]|minimax-m[2-9]|glm-(4\.7|[5-9])|nemotron-3|-think"
_ANY = (*_CLAUDE, *_GPT, *_OPEN_MODELS, "cloudflare", "google", "openrouter", "perplexity", "poe")

# Where a family of models differs from its provider's row. Every rule that matches applies, in order.
_QUIRKS: tuple[tuple[tuple[str, ...], str, dict[str, Any]], ...] = (
    (_CLAUDE, r"^claude-[a-z]+-\d", {"default_max_tokens": 32_000}),
    (_CLAUDE, r"^claude-[a-z]+-(4-[6-9]|[5-9]|\d\d)", {"reasoning": "adaptive"}),
    (_CLAUDE, r"^claude-[a-z]+-(4-[7-9]|[5-9]|\d\d)", {"temperature": False}),
    (_CLAUDE, r"^claude-[a-z]+-\d", {"context_length": 200_000}),
    (_CLAUDE, r"^claude-[a-z]+-(4-[6-9]|[5-9]|\d\d)", {"context_length": 1_000_000}),
    ((*_CLAUDE, "openrouter"), r"claude-[a-z]+-(5[-.][1-9]\b|[6-9]|\d\d)", {"binds_thinking": True}),
    ((*_CLAUDE, "openrouter"), r"claude-", {"longest_image_side": 8000}),
    (("openai",), r"^gpt-4o", {"context_length": 128_000}),
    (("openai",), r"^gpt-5(\.[1-3])?(-|$)", {"context_length": 400_000}),
    (("google",), r"^gemini-", {"context_length": 1_048_576}),
    (_GPT, r"^(gpt-[34]|chatgpt)|-chat", {"reasoning": None, "signs_thinking": False}),
    (
        (*_GPT, *_GATEWAYS),
        r"^(openai/)?(o\d|gpt-([5-9]|1\d))",
        {"temperature": False, "max_tokens_field": "max_completion_tokens"},
    ),
    # From GPT-5.4, Chat Completions refuses function tools unless reasoning is switched off.
    (_GATEWAYS, r"^(openai/)?gpt-(5\.[4-9]|[6-9]|1\d)", {"reasons_with_tools": False}),
    (_OPEN_MODELS, _STARTS_THINKING, {"starts_thinking": True}),
    (_OPEN_MODELS, r"qwen2\.5-coder", {"fences_calls": True}),
    (_ANY, r"claude-[a-z]+-([5-9]|\d\d)|(^|/)(o\d|gpt-([5-9]|1\d))|gemini-(?![12]\.0|1\.5)", {"thinks": "by_default"}),
    (_ANY, rf"{_STARTS_THINKING}|qwen3(?!.*(coder|instruct))|magistral|gemma-?4|reason", {"thinks": "by_default"}),
    (_ANY, r"claude-(fable|mythos|(opus|sonnet)-(5[-.][5-9]\b|[6-9]))|gpt-oss", {"thinks": "always"}),
    (("cloudflare",), r"gemini", {"signs_calls": True}),
    (("openrouter", "poe", "perplexity", *_GATEWAYS), r"gemini", {"tool_schemas": "simple"}),
    (("openrouter",), r"^(?!~?anthropic/)", {"caching": None}),
    # Perplexity passes on Anthropic's demand for a limit.
    (("perplexity",), r"^anthropic/", {"default_max_tokens": 8192}),
)


@lru_cache(maxsize=256)
def for_model(vendor: Vendor, model_id: str) -> Vendor:
    if vendor.type == "bedrock":  # as in global.anthropic.claude-sonnet-5-5, perhaps at the end of an ARN
        model_id = model_id.rpartition("anthropic.")[2]
    for types, pattern, changes in _QUIRKS:
        if vendor.type in types and re.search(pattern, model_id, re.IGNORECASE):
            vendor = replace(vendor, **changes)
    return vendor
