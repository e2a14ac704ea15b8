"""What can differ between vendors. The wire protocols act on these fields, and the capability flags report them."""

from dataclasses import dataclass
from typing import Literal

from chalicelib.providers.info import Capabilities


@dataclass(frozen=True, kw_only=True)
class Vendor:
    type: str
    display_name: str
    icon: str
    protocol: Literal["chat", "responses", "anthropic"] = "chat"

    base_url: str | None = None
    """`{NAME}` stands for that variable."""
    key_variables: tuple[str, ...] = ()
    requires_key: bool = True
    header_variables: tuple[tuple[str, str, str], ...] = ()
    """Each is a header, the variable that sets it, and its default."""
    default_model: str | None = None
    """Without one, the first model that the provider lists is the default."""
    fixed_catalogue: tuple[str, ...] | None = None
    embeds: bool = False

    tools: bool = True
    images: bool = True
    pdfs: bool = False
    temperature: bool = True
    reasoning: Literal["effort", "object", "budget", "adaptive"] | None = "effort"
    """How it is asked to think: `reasoning_effort`, a `reasoning` object, or one of Anthropic's two ways."""
    reasons_with_tools: bool = True
    signs_thinking: bool = False
    signs_calls: bool = False
    caching: Literal["marks", "key"] | None = None
    tool_schemas: Literal["full", "simple"] = "full"
    output_schemas: Literal["strict", "grammar", "response_format"] | None = "strict"
    """`grammar` takes any schema but then cannot call tools. `response_format` is Perplexity's form of Responses."""
    max_tokens_field: str = "max_tokens"
    default_max_tokens: int | None = None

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
