"""`[redis_feed]`: sending finished jobs to Redis."""

import re
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from condorscope.settings.connections import BACKFILL_DESCRIPTION, Connection, server_url
from condorscope.settings.kinds import Count


def _redis_url(written: str) -> str:
    url = server_url(written, ("redis", "rediss"))
    if not re.fullmatch(r"(/[0-9]+)?", urlsplit(url).path):
        raise ValueError(f"only a database's number may follow the port of {written!r}")
    return url


class RedisFeedSettings(Connection):
    """The Redis server to feed, and the list or channel on it."""

    url: Annotated[str, AfterValidator(_redis_url)] | None = Field(
        None, description="The Redis to feed: `redis://HOST:PORT/DB`, or `rediss://` for TLS."
    )
    key: str = Field("htcondor", min_length=1, description="The list's or channel's name.")
    data_type: Literal["list", "channel"] = Field(
        "list", description="Whether jobs are pushed onto a `list` or published to a `channel`."
    )
    max_length: Count = Field(
        100_000, ge=1, description="While the list is this long, jobs wait in the store."
    )
    backfill: bool = Field(True, description=BACKFILL_DESCRIPTION)
