"""Where a provider is reached and with which key: what was saved in the app, else the operator's variables."""

import ipaddress
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

from pydantic import AnyHttpUrl, ValidationError

from chalicelib.platform.errors import Invalid, Unavailable
from chalicelib.platform.ports import Platform
from chalicelib.providers.info import ProviderChange
from chalicelib.providers.messages import ModelError
from chalicelib.providers.vendor import Vendor
from chalicelib.resources.server_settings import ServerSettings, StoredProvider

NOT_CONFIGURED = "provider_not_configured"
ANTHROPIC_VERSION = "2023-06-01"
"""The SDK's own default, 2026-10-21, refuses `temperature` for every model."""
_HEADER_VALUE = re.compile(r"[!-~]{1,4096}")
_BEDROCK_ORIGIN = re.compile(
    r"https://(vpce-[a-z0-9-]+\.)?bedrock-runtime(-fips)?\.(?P<region>[a-z]{2}(-[a-z]+)+-\d+)(\.vpce)?\.amazonaws\.com:443"
)
_KEY_RULE = "must be 1 to 4096 ASCII characters with no spaces or line breaks. Copy the key again."
_URL_RULE = "must be an http or https URL such as http://localhost:8000/v1, with no user name, query or fragment."


@dataclass(frozen=True, slots=True)
class Account:
    vendor: Vendor
    base_url: str = ""
    key: str = field(default="", repr=False)
    key_source: str = ""
    """Where the key came from, in words for an error message."""
    url_source: str = ""
    headers: tuple[tuple[str, str], ...] = ()
    named: bool = False
    """The operator has said something about this provider."""
    problem: str = ""
    """Why it cannot be called."""
    aws_region: str = ""

    def usable(self) -> "Account":
        if self.problem:
            raise ModelError(self.problem, code=NOT_CONFIGURED)
        return self

    @property
    def api_url(self) -> str:
        return self.base_url.removesuffix(self.vendor.api_path) + self.vendor.api_path

    @property
    def api_headers(self) -> dict[str, str]:
        """Anthropic's key does not go as a bearer token, which not every gateway reads."""
        if self.vendor.protocol == "anthropic":
            return {"anthropic-version": ANTHROPIC_VERSION, "X-Api-Key": self.key}
        return ({"Authorization": f"Bearer {self.key}"} if self.key else {}) | dict(self.headers)


class Target(NamedTuple):
    """One model of an account. `vendor` has that model's quirks applied."""

    account: Account
    vendor: Vendor
    model_id: str
    context_length: int | None = None

    @property
    def name(self) -> str:
        return f"{self.vendor.type}/{self.model_id}"


def find_account(vendor: Vendor, platform: Platform, settings: ServerSettings) -> Account:
    environ, saved = platform.settings.environ, settings.providers.get(vendor.type)
    operators_url = _operators_url(vendor, environ)
    saved_url = saved.base_url if saved else None
    url = saved_url or operators_url
    named = bool(saved_url or _variable(environ, vendor.base_url_variable))

    key, key_source = "", vendor.key_variable
    if saved and saved.sealed_api_key:
        try:
            key, key_source = platform.vault.open(saved.sealed_api_key), "the key saved in the app"
        except Unavailable as error:
            return Account(vendor, url, named=True, problem=f"{vendor.display_name}: {error}")
    elif saved_url and origin_of(saved_url) != origin_of(operators_url):
        key_source = "a key saved in the app beside its base URL"
    else:
        key_source = next((name for name in vendor.all_key_variables if _variable(environ, name)), key_source)
        key = _variable(environ, key_source)

    url_source = "the base URL saved in the app" if saved_url else vendor.base_url_variable
    if vendor.base_url == "{}" and not named:  # the vendor's own variable holds the whole address
        url_source = _address_variable(vendor)
    headers = tuple((header, _variable(environ, name) or usual) for header, name, usual in vendor.header_variables)
    problem = ""
    if vendor.requires_key and not key:
        problem = f"{vendor.display_name} has no API key. Set {key_source}."
    elif key and not _HEADER_VALUE.fullmatch(key):
        problem = f"{key_source} {_KEY_RULE}"
    elif not url:
        problem = f"{vendor.display_name} has no address. Set {_address_variable(vendor)}."
    elif not origin_of(url):
        # A refused URL may hold a password, so it is shown nowhere.
        url, problem = "", f"{url_source} {_URL_RULE}"
    elif not all(_HEADER_VALUE.fullmatch(value) for _, value in headers):
        problem = f"{' and '.join(name for _, name, _ in vendor.header_variables)} must be ASCII with no spaces."
    account = Account(
        vendor, url if origin_of(url) else "", key, key_source, url_source, headers, named or bool(key), problem
    )
    if vendor.protocol == "bedrock" and not key and not problem:
        return _with_aws_credentials(account, environ, is_operators=origin_of(url) == origin_of(operators_url))
    return account


def _with_aws_credentials(account: Account, environ: Mapping[str, str], *, is_operators: bool) -> Account:
    """A signed request holds a session token, so it goes only to Bedrock or to the operator's own address."""
    at_aws = _BEDROCK_ORIGIN.fullmatch(origin_of(account.base_url) or "")
    region = at_aws["region"] if at_aws else _first_variable(environ, account.vendor.address_variables)
    problem = ""
    if not (at_aws or is_operators):
        problem = (
            "AWS credentials are not sent to the base URL saved in the app, which is not Bedrock's. "
            f"Save a key beside it, or set {account.vendor.base_url_variable}."
        )
    elif not region:
        problem = f"{account.vendor.display_name} has no region to sign for. Set AWS_REGION."
    return replace(account, key_source="the AWS role or profile", aws_region=region, problem=problem)


def apply_change(
    vendor: Vendor, platform: Platform, settings: ServerSettings, change: ProviderChange
) -> ServerSettings:
    before = settings.providers.get(vendor.type, StoredProvider())
    url, sealed_key = before.base_url, before.sealed_api_key
    if "base_url" in change.model_fields_set:
        url = None if change.base_url is None else change.base_url.strip().rstrip("/")
        if url is not None and not origin_of(url):
            raise Invalid.field("baseUrl", f"{_URL_RULE} It may not be a link-local address.")
        operators_url = _operators_url(vendor, platform.settings.environ)
        was = before.base_url or operators_url
        if was and origin_of(was) != origin_of(url or operators_url):
            sealed_key = None
    if "api_key" in change.model_fields_set:
        key = None if change.api_key is None else change.api_key.strip()
        if key is not None and not _HEADER_VALUE.fullmatch(key):
            raise Invalid.field("apiKey", _KEY_RULE)
        sealed_key = key and platform.vault.seal(key)

    providers = {name: saved for name, saved in settings.providers.items() if name != vendor.type}
    if url or sealed_key:
        providers[vendor.type] = StoredProvider(sealed_api_key=sealed_key, base_url=url)
    return settings.model_copy(update={"providers": providers})


@lru_cache(maxsize=64)
def origin_of(url: str) -> str | None:
    """None for a URL that cannot be a base URL."""
    if not re.fullmatch(r"(?i)https?://[^\s/?#@\\]+[^\s?#\\]*", url) or not url.isprintable() or len(url) > 2000:
        return None
    try:
        parsed = AnyHttpUrl(url)
    except ValidationError:
        return None
    with suppress(ValueError):
        address = ipaddress.ip_address((parsed.host or "").strip("[]"))
        if (getattr(address, "ipv4_mapped", None) or address).is_link_local:
            return None
    return None if parsed.username or parsed.password else f"{parsed.scheme}://{parsed.host}:{parsed.port}"


def _variable(environ: Mapping[str, str], name: str) -> str:
    return environ.get(name, "").strip()


def _operators_url(vendor: Vendor, environ: Mapping[str, str]) -> str:
    if url := _variable(environ, vendor.base_url_variable):
        return url.rstrip("/")
    if not vendor.address_variables:
        return vendor.base_url or ""
    value = _first_variable(environ, vendor.address_variables)
    return (vendor.base_url or "").format(value).rstrip("/") if value else ""


def _first_variable(environ: Mapping[str, str], names: tuple[str, ...]) -> str:
    return next(filter(None, (_variable(environ, name) for name in names)), "")


def _address_variable(vendor: Vendor) -> str:
    return (*vendor.address_variables, vendor.base_url_variable)[0]
