"""What kind of place an IP address is, however it is written."""

import socket
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Literal

Address = IPv4Address | IPv6Address
Reach = Literal["public", "private", "never"]

NAT64 = ip_network("64:ff9b::/96")
GLOBAL_UNICAST = ip_network("2000::/3")
CLOUD_SERVICES = (ip_network("fd00:ec2::/32"), ip_network("168.63.129.16/32"), ip_network("100.100.100.200/32"))
"""Where AWS, Azure and Alibaba serve a machine's own credentials and settings, outside the link-local ranges."""
NOT_GLOBAL = (ip_network("192.0.0.0/24"), ip_network("192.88.99.0/24"), ip_network("3fff::/20"))
"""Reserved ranges that some Python versions take for global."""


def literal(host: str) -> Address | None:
    """Returns the address that a host spells out. `0x7f.1` and `2130706433` are addresses too."""
    with suppress(ValueError):
        return ip_address(host)
    with suppress(OSError, ValueError):
        return IPv4Address(socket.inet_aton(host.removesuffix(".")))
    return None


def reach(address: Address) -> Reach:
    address = _destination(address)
    if address.is_link_local or address.is_multicast or any(address in network for network in CLOUD_SERVICES):
        return "never"
    routed = address.version == 4 or address in GLOBAL_UNICAST
    if routed and address.is_global and not any(address in network for network in NOT_GLOBAL):
        return "public"
    return "private"


def _destination(address: Address) -> Address:
    """An IPv6 address that carries an IPv4 one leads there."""
    if isinstance(address, IPv4Address):
        return address
    if address in NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address
