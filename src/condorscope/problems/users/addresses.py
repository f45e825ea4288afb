"""Turns what a user may give, a mail address or a plain URL, into an address for Apprise.

A user never writes an Apprise address, whose parameters can change the server, the sender and the
headers, or name a file to read. Each is put together here, from parts that were checked.
"""

import re

from condorscope.model.errors import Forbidden, UsageError
from condorscope.problems.notices.addresses import NoticeAddress
from condorscope.settings.sections.user_notices import MAIL_ADDRESS, UserNoticeSettings

_PART = r"[\w~-][\w.~-]*"
_URL = re.compile(rf"(https?://[a-z0-9.-]+(?::[0-9]{{1,5}})?)((?:/{_PART})*)/?", re.ASCII | re.I)
_LONGEST = 500
# By kind: Apprise's scheme, and the path of such a URL, whose groups are what Apprise needs.
_KINDS = {
    "json": ("json", r"(.*)", "/PATH"),
    "mattermost": ("mmost", r"(.*)/hooks(/\w+)", "/hooks/KEY"),
    "ntfy": ("ntfy", r"(/[\w-]{1,64})", "/TOPIC"),
    "slack": ("slack", r"/services/(T[A-Z0-9]+/B[A-Z0-9]+/[A-Za-z0-9]+)", "/services/T…/B…/KEY"),
}


def allowed_forms(settings: UserNoticeSettings) -> list[str]:
    """The forms of address that users may give, such as `NAME@example.org`."""
    webhooks = (host + _KINDS[kind][2] for host, kind in settings.webhooks.items())
    return [*(f"NAME@{domain}" for domain in settings.mail_domains), *webhooks]


def address_of_user(settings: UserNoticeSettings, written: str) -> NoticeAddress:
    """Checks a user's address against the admin's lists. No error repeats it: it may be secret."""
    if not (forms := allowed_forms(settings)):
        raise Forbidden("This server sends users no notices. Its admin can set [user_notices].")
    mail, url = MAIL_ADDRESS.fullmatch(written), _URL.fullmatch(written[:_LONGEST])
    if mail and settings.mail_server and mail[1].lower() in settings.mail_domains:
        return NoticeAddress(settings.mail_server).to(written)
    if url and len(written) <= _LONGEST and (kind := settings.webhooks.get(url[1].lower())):
        scheme, pattern, _ = _KINDS[kind]
        if parts := re.fullmatch(pattern, url[2]):
            path, (protocol, host) = "".join(parts.groups()), url[1].lower().split("://")
            if kind == "slack":
                return NoticeAddress(f"slack://{path}")
            # Without its mode, ntfy may take the host for a topic on ntfy.sh.
            query = "?mode=private" * (kind == "ntfy")
            return NoticeAddress(f"{scheme}{'s' * (protocol == 'https')}://{host}{path}{query}")
    raise UsageError(f"This server does not send to that address. Give one of: {', '.join(forms)}")


def without_secret(written: str) -> str:
    """A user's address as it may be shown. The path of a URL is all that guards it."""
    url = _URL.fullmatch(written)
    return f"{url[1]}/…" if url and url[2] else written
