"""Where a family of models differs from its provider's row. Every rule that matches applies, in order."""

import re
from dataclasses import replace
from functools import lru_cache
from typing import Any

from chalicelib.providers.vendor import Vendor

_GATEWAYS = ("cloudflare", "openai-compatible")

_RULES: tuple[tuple[tuple[str, ...], str, dict[str, Any]], ...] = (
    (("anthropic",), r"^claude-[a-z]+-\d", {"default_max_tokens": 32_000}),
    (("anthropic",), r"^claude-[a-z]+-(4-[6-9]|[5-9]|\d\d)", {"reasoning": "adaptive"}),
    (("anthropic",), r"^claude-[a-z]+-(4-[7-9]|[5-9]|\d\d)", {"temperature": False}),
    (("openai",), r"^(gpt-[34]|chatgpt)|-chat", {"reasoning": None, "signs_thinking": False}),
    (
        ("openai", *_GATEWAYS),
        r"^(openai/)?(o\d|gpt-([5-9]|1\d))",
        {"temperature": False, "max_tokens_field": "max_completion_tokens"},
    ),
    # From GPT-5.4, Chat Completions refuses function tools unless reasoning is switched off.
    (_GATEWAYS, r"^(openai/)?gpt-(5\.[4-9]|[6-9]|1\d)", {"reasons_with_tools": False}),
    (("cloudflare",), r"gemini", {"signs_calls": True}),
    (("openrouter", "poe", "perplexity", *_GATEWAYS), r"gemini", {"tool_schemas": "simple"}),
    (("openrouter",), r"^(?!~?anthropic/)", {"caching": None}),
    # Perplexity passes on Anthropic's demand for a limit.
    (("perplexity",), r"^anthropic/", {"default_max_tokens": 8192}),
)


@lru_cache(maxsize=256)
def for_model(vendor: Vendor, model_id: str) -> Vendor:
    for types, pattern, changes in _RULES:
        if vendor.type in types and re.search(pattern, model_id, re.IGNORECASE):
            vendor = replace(vendor, **changes)
    return vendor
