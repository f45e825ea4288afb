"""Settings for the servers that a site already runs: the store's cluster, and the feeds."""

import re
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from condorscope.settings.kinds import Attributes, Count, Seconds, SettingsSection, host_and_port
from condorscope.store.opensearch.client import Endpoint

_SLOT_ATTRIBUTES = (
    *("SlotType", "State", "Activity", "EnteredCurrentState", "Cpus", "Memory", "Disk", "GPUs"),
    *("TotalCpus", "TotalMemory", "LoadAvg", "CpusUsage", "MemoryUsage", "OpSys", "OpSysAndVer"),
    *("Arch", "RemoteUser", "GlobalJobId", "GLIDEIN_Site", "GLIDEIN_ResourceName"),
)


def server_url(written: str, schemes: tuple[str, ...] = ("http", "https")) -> str:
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


def _redis_url(written: str) -> str:
    url = server_url(written, ("redis", "rediss"))
    if not re.fullmatch(r"(/[0-9]+)?", urlsplit(url).path):
        raise ValueError(f"only a database's number may follow the port of {written!r}")
    return url


def _index_prefix(written: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,99}", written):
        raise ValueError(f"{written!r} cannot start an index name; use a-z, 0-9, _ and -")
    return written


def _path_prefix(written: str) -> str:
    if not re.fullmatch(r"[\w-]+(\.[\w-]+)*", written, re.ASCII):
        raise ValueError(f"{written!r} is no Graphite path; join letters and digits with dots")
    return written


ServerUrl = Annotated[str, AfterValidator(server_url)]
IndexPrefix = Annotated[str, AfterValidator(_index_prefix)]
_BACKFILL = "When the feed first starts, also send the jobs that are stored already."


class Connection(SettingsSection):
    url: str | None = None
    username: str | None = Field(None, description="The user to sign in as.")
    password_file: Path | None = Field(None, description="A file that holds the password.")
    ca_file: Path | None = Field(None, description="The CA to trust, rather than the system's.")

    @property
    def endpoint(self) -> Endpoint | None:
        if self.url is None:
            return None
        files = (path and path.expanduser() for path in (self.password_file, self.ca_file))
        return Endpoint(self.url, self.username, *files)


class StoreSettings(Connection):
    url: ServerUrl | None = Field(
        None, description="An OpenSearch cluster to store in, rather than the data folder."
    )
    index_prefix: IndexPrefix = Field("condorscope", description="How its indices' names start.")
    memory_mb: Count = Field(1000, ge=100, description="What the embedded database may use.")


class OpenSearchFeedSettings(Connection):
    url: ServerUrl | None = Field(None, description="An OpenSearch or Elasticsearch to feed.")
    index_prefix: IndexPrefix = Field("htcondor", description="How its indices' names start.")
    backfill: bool = Field(True, description=_BACKFILL)
    queued_jobs: bool = Field(True, description="Send the queued jobs' ads each `interval`.")
    machines: bool = Field(True, description="Send the slots' ads each `interval`.")
    interval: Seconds = Field(60, ge=1, description="Seconds between those.")
    job_attributes: Attributes = Field(
        (), description="Of queued jobs, beyond those that the derived fields come from."
    )
    machine_attributes: Attributes = Field(_SLOT_ATTRIBUTES, description="Of slots.")
    all_attributes: bool = Field(
        False, description="Send whole ads of queued jobs and slots. It costs the schedd more."
    )


class RedisFeedSettings(Connection):
    url: Annotated[str, AfterValidator(_redis_url)] | None = Field(
        None, description="`redis://HOST:PORT/DB` to feed, or `rediss://` for TLS."
    )
    key: str = Field("htcondor", min_length=1, description="The list's or channel's name.")
    data_type: Literal["list", "channel"] = Field("list", description="`list` or `channel`.")
    max_length: Count = Field(
        100_000, ge=1, description="While the list is this long, jobs wait in the store."
    )
    backfill: bool = Field(True, description=_BACKFILL)


class GraphiteFeedSettings(SettingsSection):
    address: Annotated[str, AfterValidator(host_and_port)] | None = Field(
        None, description="`HOST[:PORT]` of Carbon's plaintext receiver; port 2003 by default."
    )
    prefix: Annotated[str, AfterValidator(_path_prefix)] = Field(
        "htcondor", description="How every path starts."
    )
    interval: Seconds = Field(60, ge=1, description="Seconds between points.")
