"""What a reverse proxy, or API Gateway, says of the request that it forwards."""

import re
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address
from typing import Any
from urllib.parse import unquote

Networks = Sequence[IPv4Network | IPv6Network]

_WITH_PORT = re.compile(r"\[(.*)\](?::\d+)?|([\d.]+):\d+")
_HOST = re.compile(r"([\w.-]+|\[[\da-f:.]+\])(:\d+)?", re.ASCII | re.IGNORECASE)
_PREFIX = re.compile(r"(/[\w~-][\w.~-]*)*/?", re.ASCII)


def believe_proxy(event: dict[str, Any], trusted: Networks) -> None:
    """Puts the client's address, and the URL that it used, into the event. It changes nothing for any other sender."""
    context, headers = event["requestContext"], event["multiValueHeaders"]
    client = _address(context["identity"]["sourceIp"])
    if not _is_among(client, trusted):
        return

    def values(name: str) -> list[str]:
        return [value.strip() for line in headers.get(f"x-forwarded-{name}", ()) for value in line.split(",")]

    hops = values("for")
    # Each proxy appends its own sender, so all that comes before the first stranger is the stranger's word.
    while hops and _is_among(client, trusted) and (hop := _address(hops.pop())):
        client = hop
    context["identity"]["sourceIp"] = str(client)

    if (protocols := values("proto")) and protocols[0].lower() == "https":
        context["scheme"] = "https"
    if (hosts := values("host")) and _HOST.fullmatch(hosts[0]):
        event["headers"]["host"], headers["host"] = hosts[0], hosts[:1]
    if (prefixes := values("prefix")) and _PREFIX.fullmatch(prefixes[0]):
        context["basePath"] = prefixes[0].rstrip("/")


def take_off_mapping(event: dict[str, Any]) -> None:
    """Behind a custom domain, API Gateway leaves the mapping's base path in the path. Its resource shows the rest."""
    context = event["requestContext"]
    if context.get("stage", "local") == "local" or unquote(context.get("path") or "") != unquote(event["path"]):
        return  # at its own address, it has taken the stage off
    segments, resource = event["path"].strip("/").split("/"), context["resourcePath"].rstrip("/")
    for length in range(len(segments) + 1):
        base, rest = "".join(f"/{part}" for part in segments[:length]), "/".join(segments[length:])
        if resource == "/{proxy+}":
            fits = event["pathParameters"]["proxy"].strip("/") in (rest, unquote(rest))
        else:
            fits = resource.count("/") == (len(segments) - length if rest else 0)
        if fits and _PREFIX.fullmatch(base):
            context["basePath"], event["path"] = base, f"/{rest}"
            return


def _address(text: str) -> IPv4Address | IPv6Address | None:
    """Azure's gateway adds the port, and a socket that takes both versions gives IPv4 addresses as IPv6."""
    with suppress(ValueError):
        address = ip_address((found[1] or found[2]) if (found := _WITH_PORT.fullmatch(text)) else text)
        return address.ipv4_mapped or address if isinstance(address, IPv6Address) else address
    return None


def _is_among(address: IPv4Address | IPv6Address | None, networks: Networks) -> bool:
    return address is not None and any(address in network for network in networks)
