"""`[sign_in]`: who may sign in, and whose jobs are theirs."""

import ipaddress
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from condorscope.settings.kinds import Days, Names, SettingsSection, as_list


def _network(written: str) -> str:
    try:
        return str(ipaddress.ip_network(written, strict=False))
    except ValueError:
        raise ValueError(
            f"{written!r} is not an IP address, or a network such as 10.0.0.0/24"
        ) from None


class SignInSettings(SettingsSection):
    """The admins, the job owners of each login, and the proxies that are trusted."""

    admins: Names = Field(
        (), description="The logins that see everything. Name a group as `@NAME`."
    )
    owners: dict[str, Names] = Field(
        {},
        description="Maps a login to the job owners whose jobs are its own. By default, a login "
        "owns the jobs of the owner with the same name.",
    )
    domains: Names = Field(
        (), description="For these domains, the login `NAME@DOMAIN` is treated as `NAME`."
    )
    groups: dict[str, Names] = Field(
        {}, description="Maps a group's name to the logins that belong to it."
    )
    public: bool = Field(
        False,
        description="Let visitors who are not signed in see what the access mode `public` shows.",
    )
    session_days: Days = Field(7, description="Days for which a sign-in with a password lasts.")
    proxies: Annotated[
        tuple[Annotated[str, AfterValidator(_network)], ...], BeforeValidator(as_list)
    ] = Field((), description="The addresses or networks of your reverse proxies.")
    user_header: str = Field(
        "X-Remote-User", description="The header in which the proxy sends the login."
    )
    groups_header: str | None = Field(
        None,
        description="The header in which the proxy sends the user's groups, separated by commas "
        "or semicolons.",
    )
    proxy_secret_file: Path | None = Field(
        None, description="A file whose text the proxy must send as `X-Proxy-Secret`."
    )

    def is_proxy(self, address: str) -> bool:
        try:
            ip = ipaddress.ip_address(address)
        except ValueError:
            return False
        ip = getattr(ip, "ipv4_mapped", None) or ip
        return any(ip in ipaddress.ip_network(network) for network in self.proxies)

    def login_of(self, written: str) -> str:
        """Returns a login without its `@DOMAIN`, if that is one of `domains`."""
        name, _, domain = written.strip().rpartition("@")
        return name if name and domain.lower() in map(str.lower, self.domains) else written.strip()
