"""Apprise addresses: checked, named and shown without their secrets."""

import hashlib
import logging
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any
from urllib.parse import parse_qs, urlsplit

from condorscope.model.errors import UsageError

_MAIL = ("mailto", "mailtos")
# With other services, what stands in the host's place may be a token or a topic.
_WITH_HOST = re.compile(r"(mailto|json|form|xml|mmost|workflow|gotify|rocket|http)s?")
_MEANT = {"http": "json", "https": "jsons", "smtp": "mailto", "smtps": "mailtos"}
_MAILBOX = re.compile(r"[A-Za-z0-9_][A-Za-z0-9._+'-]{0,63}@[A-Za-z0-9][A-Za-z0-9.-]{0,250}")
_PASSWORD = re.compile(r"^(\w+://[^/:@]*):[^/?]*(?=@)|([?&]pass(?:word)?=)[^&]*")


@dataclass(frozen=True)
class NoticeAddress:
    """Where notices go. `url` may hold secrets; `id`, `shown` and its repr hold none."""

    url: str = field(repr=False)
    # For a mail server: the only mailbox to send to, in place of those that `url` names.
    recipient: str | None = None

    @cached_property
    def url_id(self) -> str:
        """Stands for `url` in the store. It stays the same when a password is corrected."""
        without_password = _PASSWORD.sub(lambda found: found[1] or found[2], self.url)
        return hashlib.sha256(without_password.encode(errors="replace")).hexdigest()[:16]

    @property
    def id(self) -> str:
        return f"{self.url_id} {self.recipient}" if self.recipient else self.url_id

    @property
    def scheme(self) -> str:
        found = re.match(r"([A-Za-z][A-Za-z0-9]{0,15})://", self.url)
        return found[1].lower() if found else ""

    @property
    def is_mail(self) -> bool:
        return self.scheme in _MAIL

    @property
    def name(self) -> str:
        """Tells it from others without saying where it leads, as in `slack address 3f9a`."""
        return f"{self.scheme} address {self.url_id[:4]}".lstrip()

    @cached_property
    def shown(self) -> str:
        """Its name, and its host and mailboxes where those are certain to be no secret."""
        host, mailboxes = "", list[str]()
        with suppress(ValueError):
            parts = urlsplit(self.url)
            # A `/` in a password would put what comes before it in the host's place.
            is_cut_short = "@" in parts.path + parts.fragment and not self.is_mail
            if _WITH_HOST.fullmatch(self.scheme) and parts.port != 0 and not is_cut_short:
                host = parts.hostname or ""
            if self.is_mail:
                mailboxes = ",".join(parse_qs(parts.query).get("to", [])).split(",")
        mailboxes = [self.recipient] if self.recipient else mailboxes
        to = ", ".join(filter(_MAILBOX.fullmatch, mailboxes))
        at = f" at {host}" if re.fullmatch(r"[\w.:-]+", host) else ""
        return f"{self.name}{at}" + (f" for {to}" if to else "")

    def to(self, mailbox: str) -> "NoticeAddress":
        """This mail server with one other recipient. Anything but one mailbox raises UsageError."""
        if not self.is_mail:
            raise UsageError(f"The {self.name} is not a mail server.")
        if not _MAILBOX.fullmatch(mailbox):
            raise UsageError("Give one mail address, such as ada@example.org.")
        return replace(self, recipient=mailbox)


def apprise_service(url: str) -> Any:
    """Apprise's object for an address, or None if it cannot use it. It contacts nothing."""
    import apprise

    # What Apprise logs can quote the address.
    logging.getLogger("apprise").propagate = False
    asset = apprise.AppriseAsset(app_id="Condorscope", app_desc="Condorscope", async_mode=False)
    # Its icons would be fetched from another site by whoever reads the notice.
    asset.image_url_mask = asset.image_url_logo = ""
    try:
        return apprise.Apprise.instantiate(url, asset=asset)
    except Exception:
        # Each service parses addresses its own way, and not all refuse a bad one gracefully.
        return None


def parse_notice_address(url: str) -> NoticeAddress:
    """Checks that Apprise can use an address. Its UsageError does not quote the address."""
    address = NoticeAddress(url)
    if not address.scheme or not url.isprintable():
        raise UsageError("An address is one line, and starts with its kind, such as mailto://.")
    service = apprise_service(url)
    # Apprise knows some services by their webhooks' URLs, such as Slack's.
    if service is None and (kind := _MEANT.get(address.scheme)):
        raise UsageError(f"Start this address with {kind}:// in place of {address.scheme}://.")
    if service is None:
        raise UsageError(
            f"Apprise cannot use this {address.scheme}:// address. Check its form, and write any "
            "@ / ? # or % in a password with a percent sign, as %40 for @."
        )
    return address
