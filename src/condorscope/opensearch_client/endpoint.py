"""Where an OpenSearch server is, and how to sign in to it."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Endpoint:
    """An OpenSearch server's URL, with the credentials and the CA to use for it."""

    url: str
    username: str | None = None
    password_file: Path | None = None
    ca_file: Path | None = None
