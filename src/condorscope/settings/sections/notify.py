"""`[notify]`: who is told of problems. No error here quotes a value, which may hold a password."""

from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from condorscope.settings.kinds import Age, Names, SettingsSection, as_words


def _addresses(value: object) -> object:
    urls = as_words(value)
    if not isinstance(urls, list | tuple) or not all(isinstance(url, str) for url in urls):
        raise ValueError('give a list of addresses, such as ["mailto://...", "slack://..."]')
    return urls


def _web_address(value: object) -> object:
    try:
        if isinstance(value, str) and value.isprintable() and " " not in value:
            parts = urlsplit(value)
            if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
                return value
    except ValueError:
        pass
    raise ValueError("give a URL that starts with https:// or http://")


def _start_of_links(url: str) -> str:
    if set("@?#") & set(url):
        raise ValueError("links start with it, so it takes no user, query or fragment")
    return url.rstrip("/")


def _tables(value: object) -> object:
    if not isinstance(value, list | tuple):
        raise ValueError("write each route as a table under [[notify.routes]]")
    return value


# Apprise addresses. A variable separates them with spaces, since one may hold commas.
Addresses = Annotated[tuple[str, ...], BeforeValidator(_addresses)]
_WebAddress = Annotated[str, BeforeValidator(_web_address)]


class _TableWithSecrets(SettingsSection):
    @model_validator(mode="before")
    @classmethod
    def _is_table(cls, value: object) -> object:
        if not isinstance(value, dict | cls):
            raise ValueError("this is a table, whose key `urls` has the addresses")
        return value


class RouteSettings(_TableWithSecrets):
    """Further addresses for the problems of some rules or pools."""

    urls: Addresses = Field(repr=False, description="The addresses that this route sends to.")
    rules: Names = Field(
        (), description="The rules whose notices this route sends. By default, all."
    )
    pools: Names = Field(
        (), description="The pools whose notices this route sends. By default, all."
    )
    exclusive: bool = Field(
        False, description="Do not send this route's notices to `notify.urls` as well."
    )


class NotifySettings(_TableWithSecrets):
    """The admin's addresses, and how notices are grouped, repeated and routed."""

    urls: Addresses = Field(
        (),
        repr=False,
        description="The [addresses](notices.md) that the admin's notices go to, in Apprise's "
        "format.",
    )
    public_url: Annotated[_WebAddress, AfterValidator(_start_of_links)] | None = Field(
        None,
        description="The server's URL for the links in notices, with any path prefix. By "
        "default, it is made from `listen`.",
    )
    group_seconds: Age = Field(
        30, le=3600, description="Seconds for which a notice waits for others to join it."
    )
    repeat: Age = Field(
        4 * 3600,
        description="The time between reminders of an open problem, such as `4h`. 0 turns "
        "reminders off.",
    )
    routes: Annotated[tuple[RouteSettings, ...], BeforeValidator(_tables)] = Field(
        (), description="A table `[[notify.routes]]` for each [route](notices.md#routes)."
    )
    ping_url: _WebAddress | None = Field(
        None,
        repr=False,
        description="A URL that the server fetches each minute, so that another service notices "
        "if the server dies.",
    )

    @property
    def all_urls(self) -> list[str]:
        """The admin's addresses, with those of the routes."""
        return list(dict.fromkeys([*self.urls, *(url for r in self.routes for url in r.urls)]))
