"""`[user_notices]` and `[advice]`: where users may have notices sent, and advice on waste."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from condorscope.settings.kinds import Age, Count, SettingsSection, as_list
from condorscope.settings.sections.digest import TimeOfDay

WebhookKind = Literal["json", "mattermost", "ntfy", "slack"]
_DOMAIN = r"[a-z0-9](?:[a-z0-9.-]{0,200}[a-z0-9])?"
# It has none of the characters with which a mail server or Apprise finds another recipient in one.
MAIL_ADDRESS = re.compile(rf"[a-z0-9_][a-z0-9_.+-]{{0,63}}@({_DOMAIN})", re.I | re.ASCII)
_SLACK = "https://hooks.slack.com"


def _domain(written: str) -> str:
    if not re.fullmatch(_DOMAIN, written.lower()):
        raise ValueError(f"{written!r} is not a domain such as example.org")
    return written.lower()


def _mail_address(written: str) -> str:
    if not MAIL_ADDRESS.fullmatch(written):
        raise ValueError(f"{written!r} is not a mail address")
    return written


def _origin(written: str) -> str:
    origin = written.lower().rstrip("/")
    if not re.fullmatch(rf"https?://{_DOMAIN}(:[0-9]{{1,5}})?", origin):
        raise ValueError("name a host as https://HOST or https://HOST:PORT, with no path")
    return origin


def _mail_server(value: object) -> object:
    # Pydantic's own error would quote the value, with its password.
    if not isinstance(value, str) or not value.startswith(("mailto://", "mailtos://")):
        raise ValueError("give one Apprise address that starts with mailto:// or mailtos://")
    return value


Domain = Annotated[str, AfterValidator(_domain)]


class UserNoticeSettings(SettingsSection):
    """The addresses that users may give, and how often they are told."""

    mail_server: Annotated[str, BeforeValidator(_mail_server)] | None = Field(
        None, repr=False, description="The `mailtos://` address through which users get mail."
    )
    mail_domains: Annotated[tuple[Domain, ...], BeforeValidator(as_list)] = Field(
        (), description="The domains of the mail addresses that users may give."
    )
    webhooks: dict[Annotated[str, AfterValidator(_origin)], WebhookKind] = Field(
        {},
        description="Maps each `https://HOST` that users may send webhooks to, to its kind: "
        "`json`, `mattermost`, `ntfy` or `slack`.",
    )
    most_per_user: Count = Field(20, ge=1, description="How many subscriptions a user can have.")
    settle: Age = Field(
        120,
        le=3600,
        description="How long a workflow must have ended, or no further job been held, before "
        "the user is notified.",
    )
    stuck_after: Age = Field(
        1800, description="How long a workflow must be stuck before the user is notified."
    )
    pause: Age = Field(
        600, le=86400, description="The least time between two messages of one subscription."
    )

    @model_validator(mode="after")
    def _can_deliver(self) -> Self:
        if self.mail_domains and not self.mail_server:
            raise ValueError("`mail_domains` needs a `mail_server`")
        if any(kind == "slack" and host != _SLACK for host, kind in self.webhooks.items()):
            raise ValueError(f"the kind `slack` is only for {_SLACK}")
        return self


class AdviceSettings(SettingsSection):
    """Who is sent advice on their waste, and at which address."""

    enabled: bool = Field(False, description="Mail advice to the users who waste most.")
    at: TimeOfDay = Field(
        "09:00", description="The time of day at which advice is sent, in `accounting.time_zone`."
    )
    mail_domain: Domain | None = Field(
        None, description="The mail domain of job owners. Advice goes to `OWNER@DOMAIN`."
    )
    addresses: dict[str, Annotated[str, AfterValidator(_mail_address)]] = Field(
        {}, description="Maps a job owner to a mail address to use instead."
    )
    most_users: Count = Field(
        5,
        ge=1,
        le=25,
        description="For each resource, how many of the most wasteful users get advice.",
    )
    least_share: float = Field(
        0.5,
        ge=0,
        le=1,
        description="A user gets advice only after leaving at least this share of what they held "
        "unused.",
    )
    least_core_hours: Count = Field(
        500, description="The fewest idle core hours in a week for which a user gets advice."
    )
    least_gib_hours: Count = Field(
        2000,
        description="The fewest idle GiB hours of memory in a week for which a user gets advice.",
    )
    least_gpu_hours: Count = Field(
        24, description="The fewest idle GPU hours in a week for which a user gets advice."
    )
