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

    admins: Names = Field((), description="Logins, and groups as `@NAME`, that see everything.")
    owners: dict[str, Names] = Field(
        {}, description="By login, the job owners that it is. By default, the one of its own name."
    )
    domains: Names = Field((), description="A login `NAME@DOMAIN` of one of these is `NAME`.")
    groups: dict[str, Names] = Field({}, description="By group, its logins.")
    public: bool = Field(False, description="Show what `public` shows to those not signed in.")
    session_days: Days = Field(7, description="How long a sign-in with a password lasts.")
    proxies: Annotated[
        tuple[Annotated[str, AfterValidator(_network)], ...], BeforeValidator(as_list)
    ] = Field((), description="The addresses or networks of your reverse proxies.")
    user_header: str = Field("X-Remote-User", description="Where a proxy puts the login.")
    groups_header: str | None = Field(
        None, description="Where it puts the groups, between commas or semicolons."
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
