"""Why a call failed, from a vendor's status and words to a code and a sentence that says what to fix."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from chalicelib.providers.accounts import Account
from chalicelib.providers.messages import ModelError
from chalicelib.providers.wire.draft import storable

TOO_LONG = "context_too_long"
REJECTED = "provider_rejected"
STALLED = "provider_stalled"
CUT = "provider_stream_cut"
BAD_REPLY = "provider_bad_reply"
UNREACHABLE = "provider_unreachable"
RATE_LIMITED = "provider_rate_limited"
UNAVAILABLE = "provider_unavailable"
DISCARDED = "provider_reply_discarded"
REFUSED = "model_refusal"
"""The vendor's policy forbids the request, so no other model is asked either."""
RETRYABLE = frozenset({STALLED, CUT, DISCARDED, UNREACHABLE, RATE_LIMITED, UNAVAILABLE})
"""The failures that another attempt may not meet."""

# These are matched against a vendor's codes, and not its sentence, which may quote the request.
_POLICY_CODE = re.compile(r"\w*policy_violation|(bio|cyber)_policy|content_filter|moderation_blocked")
# OpenAI's `invalid_prompt` and OpenRouter's 403 have other causes too, so their words decide.
_FLAGGED = re.compile(r"your (prompt|input) was flagged|limited access to this content for safety")
_NO_CREDIT = re.compile(r"insufficient_quota|credit balance|insufficient (credit|balance|fund)|billing_(error|hard)")
_BAD_KEY = re.compile(r"api[ _-]?key (is )?(not valid|invalid|expired)|(invalid|incorrect|a valid)[ _]api[ _]key")
_TOO_LONG = re.compile(
    r"context[ _](length|window|size|limit)|(prompt|input) (is )?too long|input token count|maximum prompt length"
    r"|reduce the length|request[ _]too[ _]large"
)
_NO_TOOLS = re.compile(r"not support (tool|function)|support tool use|tool choice requires|requires --jinja")
_NO_MODEL = re.compile(r"model_not_found|not a valid model|(invalid|unknown) model|model.{0,100}not (found|exist)")
_BAD_AWS_CREDENTIALS = re.compile(r"security token|signature (we calculated|expired)|api key")
_NO_AWS_MODEL = re.compile(r"model identifier is invalid|with on-demand throughput")
# Gemini's RetryInfo. A gateway passes it on as JSON inside a string, with its quotes escaped.
_RETRY_DELAY = re.compile(r'"retryDelay\\?":\s*\\?"([0-9]{1,12}(\.[0-9]+)?)s')
# An error inside a stream has no status of its own.
_STATUS_OF = {
    "invalid_request_error": 400,
    "invalid_prompt": 400,
    "data_residency_mismatch": 400,
    "authentication_error": 401,
    "permission_error": 403,
    "not_found_error": 404,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "validationException": 400,
    "throttlingException": 429,
}


class CallFailed(ModelError):
    """One attempt at a model call failed. `vendor_message` is what the vendor said, without the key."""

    def __init__(self, message: str, *, code: str, vendor_message: str = "", retry_after: float | None = None) -> None:
        super().__init__(message, code=code)
        self.vendor_message = vendor_message
        self.retry_after = retry_after


def vendor_error(
    account: Account, status: int | None, body: str, headers: Mapping[str, str] | None = None
) -> CallFailed:
    """`status` is None for an error inside a reply that began well."""
    said, labels = _read_error(body)
    status = status or next((found for label in labels if (found := _status_of(label))), 500)
    said = " ".join(storable(said.replace(account.key, "[key]") if account.key else said).split())[:600]
    if any(map(_POLICY_CODE.fullmatch, labels)) or _FLAGGED.search(said.lower()):
        code, sentence = REFUSED, "blocked the request under its usage policy, so no other model was asked."
    else:
        code, sentence = _diagnose(account, status, " ".join([said, *labels]).lower())
    # OpenAI quotes the two ends of a wrong key, and AWS the session token of a wrong signature.
    quote = f" It said: {said}" if said and code != "provider_bad_key" else ""
    message = f"{account.vendor.display_name} {sentence}{quote}"
    return CallFailed(message, code=code, vendor_message=said, retry_after=_retry_after(headers or {}, body))


def not_a_stream(account: Account, body: bytes) -> CallFailed:
    """Explains a reply that has a good status and is no stream. Some servers send their errors so."""
    text = body.decode(errors="replace")
    return vendor_error(account, None if '"error"' in text[:100] else 200, text)


def _diagnose(account: Account, status: int, words: str) -> tuple[str, str]:
    is_bedrock = account.vendor.protocol == "bedrock"
    if is_bedrock and (status == 401 or (status == 403 and _BAD_AWS_CREDENTIALS.search(words))):
        return "provider_bad_key", f"did not accept the credentials. Check {account.key_source}."
    if status == 402 or _NO_CREDIT.search(words):
        return "provider_no_credit", f"has no credit left for {account.key_source}. Add credit, or change the model."
    if status == 401 or (status in (400, 403) and _BAD_KEY.search(words)):
        if not account.key:
            return "provider_bad_key", f"wants an API key. Set {account.key_source}."
        return "provider_bad_key", f"did not accept the API key. Check {account.key_source}."
    if status == 429 and "request too large" not in words:  # OpenAI's words for more tokens than a whole minute allows
        return RATE_LIMITED, "is limiting the rate of requests. Wait, raise the account's limit, or set fallbackModels."
    if status == 413 or _TOO_LONG.search(words):
        return TOO_LONG, (
            "cannot fit the last turn into this model's context, even with no earlier turns. "
            "Shorten the message, the system prompt or the tools' results, or choose a model with a longer context."
        )
    if _NO_TOOLS.search(words):
        return "tools_unsupported", "cannot call tools with this model. Choose another, or disable the agent's tools."
    if status == 404 or (status < 500 and _NO_MODEL.search(words)) or (is_bedrock and _NO_AWS_MODEL.search(words)):
        return "model_not_found", (
            f"does not know this model or address. Choose a model from GET /v1/providers/{account.vendor.type}/models, "
            f"or check {account.url_source} ({account.base_url})."
        )
    if status == 403:
        return "provider_forbidden", f"does not allow this request. Check the permissions of {account.key_source}."
    if status < 400:
        return BAD_REPLY, f"did not answer as a model server does. Check {account.url_source} ({account.base_url})."
    if status >= 500 or status in (408, 409):
        return UNAVAILABLE, f"is failing or overloaded (status {status}). Try again later, or set fallbackModels."
    return REJECTED, f"rejected the request (status {status})."


def _read_error(body: str) -> tuple[str, list[str]]:
    """The vendor's sentence, and its codes for the error."""
    try:
        error: Any = json.loads(body)
    except (ValueError, RecursionError):
        return ("" if body.lstrip().startswith("<") else body), []
    if isinstance(error, list) and error:  # Google
        error = error[0]
    if isinstance(error, dict):
        error = error.get("error") or error.get("errors") or error
    if isinstance(error, list) and error:  # Cloudflare
        error = error[0]
    if not isinstance(error, dict):
        return str(error), []
    metadata = error.get("metadata")
    upstream = metadata.get("raw") if isinstance(metadata, dict) else None  # OpenRouter
    message = error.get("message") or error.get("detail") or error.get("Message")  # AWS writes it both ways
    said = " ".join(str(part) for part in (message, upstream) if part)
    return said, [str(error[name]) for name in ("code", "type", "status") if error.get(name)]


def _status_of(label: str) -> int | None:
    if "image" in label:  # OpenAI has a dozen codes for an image that it cannot use
        return 400
    return int(label) if re.fullmatch(r"[45][0-9][0-9]", label) else _STATUS_OF.get(label)


def _retry_after(headers: Mapping[str, str], body: str) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"[0-9]{1,12}(\.[0-9]+)?", value := headers.get(name, "")):
            return float(value) * unit
    with suppress(ValueError, OverflowError):
        return max(0, parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time())
    return float(delay[1]) if (delay := _RETRY_DELAY.search(body)) else None
