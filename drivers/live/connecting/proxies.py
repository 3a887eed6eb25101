"""Chooses the proxy for a server, by the rules that kubectl follows."""

import os
import re
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Final

from urllib3.util import Url, parse_url

from twin.errors import InputError

_SCHEMES: Final = ("http", "https", "socks5", "socks5h")
_HOST_AND_PORT: Final = re.compile(r"(\[.+\]|[^:]+):(\d+)")


def proxy_for(server: Url, proxy_url: str) -> Url | None:
    """A kubeconfig's `proxy-url` always applies. The environment's proxy has exceptions."""
    if proxy_url:
        return _parse(proxy_url, "the kubeconfig's proxy-url")
    variable = f"{server.scheme}_proxy".upper()
    address = _setting(variable)
    return _parse(address, variable) if address and not _is_exempt(server) else None


def _setting(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.lower(), "")


def _parse(address: str, place: str) -> Url:
    try:
        url = parse_url(address if "://" in address else f"http://{address}")
    except ValueError:
        url = Url()
    # A password with a bare / ? or # spills out of its place, and into what messages show.
    if url.scheme not in _SCHEMES or not url.host or ("@" in address and not url.auth):
        raise InputError(
            f"{place}: write http://, https:// or socks5://, then HOST:PORT, "
            "and percent-encode any password"
        )
    return url


def _is_exempt(server: Url) -> bool:
    host = (server.host or "").strip("[]")
    address = _address(host)
    if host == "localhost" or (address and address.is_loopback):
        return True
    port = server.port or (443 if server.scheme == "https" else 80)
    entries = (entry.strip() for entry in _setting("NO_PROXY").lower().split(","))
    return any(_covers(entry, address or host, port) for entry in entries if entry)


def _covers(entry: str, host: str | IPv4Address | IPv6Address, port: int) -> bool:
    if entry == "*":
        return True
    if with_port := _HOST_AND_PORT.fullmatch(entry):
        return int(with_port[2]) == port and _covers(with_port[1].strip("[]"), host, port)
    if isinstance(host, str):
        # A leading dot leaves out the domain itself.
        domain = entry[1:] if entry.startswith("*.") else entry
        return host.endswith(domain) if domain[:1] == "." else f".{host}".endswith(f".{domain}")
    try:
        return host in ip_network(entry, strict=False)
    except ValueError:
        return False


def _address(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None
