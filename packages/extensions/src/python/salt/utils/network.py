from __future__ import annotations

import ipaddress
import os
import re
import socket
from typing import Any, Callable

from brine.dunders import Function, Functions

built_in = Functions("builtIn")


def _of_machine(name: str) -> Function:
    return lambda *args, **keywords: built_in[f"network.{name}"](*args, **keywords)


interfaces, interface, interface_ip, hw_addr, subnets, subnets6, calc_net = map(
    _of_machine, ("interfaces", "interface", "interface_ip", "hw_addr", "subnets", "subnets6", "calc_net")
)
ip_addrs, ip_addrs6, ip_networks, ip_networks6 = map(
    _of_machine, ("ip_addrs", "ip_addrs6", "ip_networks", "ip_networks6")
)


def _parses(parse: Callable[[Any], object], text: object) -> bool:
    try:
        parse(text)
    except ValueError:
        return False
    return True


def is_ipv4(ip_addr: object) -> bool:
    return _parses(ipaddress.IPv4Address, ip_addr)


def is_ipv6(ip_addr: object) -> bool:
    return _parses(ipaddress.IPv6Address, ip_addr)


def is_ip(ip_addr: object) -> bool:
    return is_ipv4(ip_addr) or is_ipv6(ip_addr)


def is_ipv4_subnet(cidr: str) -> bool:
    return "/" in str(cidr) and _parses(ipaddress.IPv4Network, cidr)


def is_ipv6_subnet(cidr: str) -> bool:
    return "/" in str(cidr) and _parses(ipaddress.IPv6Network, cidr)


def is_subnet(cidr: str) -> bool:
    return is_ipv4_subnet(cidr) or is_ipv6_subnet(cidr)


def is_loopback(ip_addr: str) -> bool:
    return ipaddress.ip_address(ip_addr).is_loopback


def in_subnet(cidr: str, addr: str | list[str] | None = None) -> bool:
    """Without `addr`, whether any address of this machine is."""
    if not _parses(ipaddress.ip_network, cidr):
        return False
    addresses = ip_addrs() + ip_addrs6() if addr is None else [addr] if isinstance(addr, str) else addr
    return any(ipaddress.ip_address(address) in ipaddress.ip_network(cidr) for address in addresses)


def cidr_to_ipv4_netmask(cidr_bits: int | str) -> str:
    is_valid = str(cidr_bits).isdigit() and 1 <= int(cidr_bits) <= 32
    return str(ipaddress.IPv4Network((0, int(cidr_bits))).netmask) if is_valid else ""


def get_net_size(mask: str) -> int:
    return ipaddress.IPv4Network((0, mask)).prefixlen


def get_net_start(ipaddr: str, netmask: str) -> str:
    return str(ipaddress.ip_network(f"{ipaddr}/{netmask}", strict=False).network_address)


def ip_bracket(addr: object, strip: bool = False) -> str:
    bare = str(addr).strip("[]")
    return f"[{bare}]" if is_ipv6(bare) and not strip else bare


def sanitize_host(host: str) -> str:
    return re.sub(r"[^A-Za-z0-9._-]", "", host[:255])


def get_fqhostname() -> str:
    return socket.getfqdn()


def host_to_ips(host: str) -> list[str] | None:
    try:
        return [str(entry[4][0]) for entry in socket.getaddrinfo(host, 0, type=socket.SOCK_STREAM)]
    except OSError:
        return None


def ip_to_host(ip: str) -> str | None:
    try:
        return socket.gethostbyaddr(ip)[0]
    except OSError:
        return None


def gen_mac(prefix: str = "AC:DE:48") -> str:
    return f"{prefix}:{os.urandom(3).hex(':').upper()}"


def mac2eui64(mac: str, prefix: str | None = None) -> str | None:
    """The interface identifier or, with a prefix, the address in it. Salt sets the bit that RFC 4291 flips."""
    octets = bytes.fromhex("".join(filter(str.isalnum, mac)))
    identifier = bytes([octets[0] | 2]) + octets[1:3] + b"\xff\xfe" + octets[3:]
    if prefix is None:
        digits = identifier.hex()
        return ":".join(digits[at : at + 4] for at in range(0, len(digits), 4))
    try:
        network = ipaddress.ip_network(prefix, strict=False)
        return f"{network[int.from_bytes(identifier, 'big')]}/{network.prefixlen}"
    except (ValueError, IndexError):
        return None
