"""Daemon addresses: `<host:port?addrs=a-1+[b]-2&sock=name>`, and plain `host[:port]`."""

import ipaddress
import re
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import unquote

COLLECTOR_PORT = 9618
_HOST_AND_PORT = re.compile(
    r"(?:\[(?P<v6>[0-9A-Fa-f:.]+)\]|(?P<host>[\w.-]+))(?::(?P<port>[0-9]{1,5}))?"
)


@dataclass(frozen=True)
class Address:
    """A parsed address. `alternatives` are the hosts in its `addrs` parameter."""

    host: str
    port: int
    alternatives: tuple[str, ...] = ()
    shared_port_socket: str | None = None
    behind_ccb: bool = False

    @property
    def endpoint(self) -> tuple[str, int, str | None]:
        """The host, port and shared port socket, which together identify a daemon."""
        return self.host.lower(), self.port, self.shared_port_socket

    @property
    def ip(self) -> str | None:
        """The daemon's own address, never its CCB broker's; IPv4 where it has one."""
        found = [ip for host in (self.host, *self.alternatives) if (ip := _as_ip(host))]
        return str(min(found, key=lambda ip: ip.version)) if found else None


def _as_ip(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        ip = ipaddress.ip_address(host)
    except ValueError:
        return None
    return getattr(ip, "ipv4_mapped", None) or ip


@lru_cache(maxsize=4096)
def parse_address(written: str, default_port: int = COLLECTOR_PORT) -> Address | None:
    """Parses a sinful string or `host[:port]`. Returns None for anything else."""
    location, _, query = written.strip().removeprefix("<").removesuffix(">").partition("?")
    match = _HOST_AND_PORT.fullmatch(location)
    if not match or int(match["port"] or 0) > 65535:
        return None
    # Not parse_qs: it would turn the + between addrs into spaces.
    parameters = {
        key: unquote(value) for key, _, value in (part.partition("=") for part in query.split("&"))
    }
    alternatives = tuple(
        entry.rpartition("-")[0].strip("[]").replace("-", ":")
        for entry in parameters.get("addrs", "").split("+")
        if entry
    )
    return Address(
        host=match["v6"] or match["host"],
        port=int(match["port"] or default_port),
        alternatives=alternatives,
        shared_port_socket=parameters.get("sock"),
        behind_ccb="CCBID" in parameters,
    )


@lru_cache(maxsize=32768)
def bare_ip(written: str) -> str | None:
    """Returns the IP address in a daemon's address, or None if it has only a host name."""
    address = parse_address(written)
    return address.ip if address else None
