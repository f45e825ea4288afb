"""What the sections that name another server have in common."""

import re
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from condorscope.opensearch_client.endpoint import Endpoint
from condorscope.settings.kinds import SettingsSection


def server_url(written: str, schemes: tuple[str, ...] = ("http", "https")) -> str:
    """Checks a URL, and gives it the first of `schemes` if it has none."""
    url = written if "://" in written else f"{schemes[0]}://{written}"
    if "@" in url:
        raise ValueError("a URL is shown in logs; give `username` and `password_file` instead")
    try:
        parts = urlsplit(url)
        if parts.scheme in schemes and parts.hostname and parts.port != 0 and url.isprintable():
            return url.rstrip("/")
    except ValueError:
        pass
    raise ValueError(f"{written!r} is not a URL such as {schemes[-1]}://HOST:PORT")


def _index_prefix(written: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,99}", written):
        raise ValueError(f"{written!r} cannot start an index name; use a-z, 0-9, _ and -")
    return written


ServerUrl = Annotated[str, AfterValidator(server_url)]
IndexPrefix = Annotated[str, AfterValidator(_index_prefix)]
BACKFILL_DESCRIPTION = "When the feed first starts, also send the jobs that are stored already."


class Connection(SettingsSection):
    """A server's URL, and the credentials and CA for it."""

    url: str | None = None
    username: str | None = Field(None, description="The user to sign in as.")
    password_file: Path | None = Field(None, description="A file that holds the password.")
    ca_file: Path | None = Field(
        None, description="The CA certificate to trust, instead of the system's."
    )

    @property
    def endpoint(self) -> Endpoint | None:
        if self.url is None:
            return None
        files = (path and path.expanduser() for path in (self.password_file, self.ca_file))
        return Endpoint(self.url, self.username, *files)
