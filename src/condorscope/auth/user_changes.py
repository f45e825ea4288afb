"""What `user add` and `user remove` report."""

from dataclasses import dataclass

from condorscope.auth.accounts import Belongings
from condorscope.settings.schema import Settings


@dataclass(frozen=True)
class UserChange:
    """The outcome of adding or removing a user."""

    login: str
    had_password: bool
    # For a new user, what an earlier user of that name had left behind.
    removed: Belongings
    # The settings that name the login. No command changes those.
    named_in: list[str]
    # The `access` setting of whatever made the change: the server, or the command itself.
    access: str


def settings_naming(settings: Settings, login: str) -> list[str]:
    """Lists the settings that give rights or an address to whoever has this login."""
    own = settings.sign_in
    places = {
        "sign_in.admins": own.admins,
        "sign_in.owners": own.owners,
        **{f"sign_in.groups.{group}": logins for group, logins in own.groups.items()},
        "advice.addresses": settings.advice.addresses,
    }
    return [place for place, names in places.items() if login in names]
