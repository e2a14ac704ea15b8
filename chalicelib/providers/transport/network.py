"""The way to a vendor: the proxy to go through, and the certificates to trust."""

import ipaddress
import ssl
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

from yarl import URL


def proxy_for(url: URL, environ: Mapping[str, str]) -> URL | None:
    """Raises `ValueError` for a proxy that cannot be used."""

    def variable(name: str) -> str:
        return environ.get(name) or environ.get(name.upper()) or ""

    with suppress(ValueError):
        if url.host == "localhost" or ipaddress.ip_address(url.host or "").is_loopback:
            return None
    named = variable(f"{url.scheme}_proxy")
    if not named or proxy_bypass_environment(url.raw_authority, {"no": variable("no_proxy")}):
        return None
    proxy = URL(named if "://" in named else f"http://{named}")
    if proxy.scheme not in ("http", "https") or not proxy.host:
        raise ValueError("a proxy must be an http or https URL")
    return proxy


def trust_for(environ: Mapping[str, str]) -> ssl.SSLContext:
    return _trust(environ.get("SSL_CERT_FILE") or None, environ.get("SSL_CERT_DIR") or None)


@lru_cache(maxsize=4)
def _trust(file: str | None, folder: str | None) -> ssl.SSLContext:
    # On Linux, truststore would read the same files as this does, but again for every connection.
    if file or folder or sys.platform == "linux":
        return ssl.create_default_context(cafile=file, capath=folder)
    import truststore

    return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
