"""The egress rule for URLs that the operator chose, for libraries that connect with aiohttp."""

import os
import socket
from ipaddress import ip_address

import aiohttp

from chalicelib.platform.addresses import reach
from chalicelib.platform.egress import Refused
from chalicelib.providers.transport.http import trust_for


def _guarded_socket(found: aiohttp.AddrInfoType) -> socket.socket:
    family, kind, protocol, _, address = found
    if reach(ip_address(address[0])) == "never":
        raise Refused(f"{address[0]} is a link-local, multicast or cloud metadata address, which is never reached.")
    return socket.socket(family, kind, protocol)


def guarded_connector() -> aiohttp.TCPConnector:
    """On macOS and Windows, aiohttp's own context would not trust the certificates that the system does."""
    return aiohttp.TCPConnector(socket_factory=_guarded_socket, ssl=trust_for(os.environ))
