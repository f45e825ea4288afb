"""`[opensearch_feed]`: sending ads to an OpenSearch or Elasticsearch cluster."""

from pydantic import Field

from condorscope.settings.connections import (
    BACKFILL_DESCRIPTION,
    Connection,
    IndexPrefix,
    ServerUrl,
)
from condorscope.settings.kinds import Attributes, Seconds

_SLOT_ATTRIBUTES = (
    *("SlotType", "State", "Activity", "EnteredCurrentState", "Cpus", "Memory", "Disk", "GPUs"),
    *("TotalCpus", "TotalMemory", "LoadAvg", "CpusUsage", "MemoryUsage", "OpSys", "OpSysAndVer"),
    *("Arch", "RemoteUser", "GlobalJobId", "GLIDEIN_Site", "GLIDEIN_ResourceName"),
)


class OpenSearchFeedSettings(Connection):
    """The cluster to feed, and which ads it gets."""

    url: ServerUrl | None = Field(
        None, description="The URL of the OpenSearch or Elasticsearch to feed."
    )
    index_prefix: IndexPrefix = Field(
        "htcondor", description="The prefix of the names of the feed's indices."
    )
    backfill: bool = Field(True, description=BACKFILL_DESCRIPTION)
    queued_jobs: bool = Field(True, description="Send the queued jobs' ads each `interval`.")
    machines: bool = Field(True, description="Send the slots' ads each `interval`.")
    interval: Seconds = Field(
        60, ge=1, description="Seconds between two rounds of queued jobs and slots."
    )
    job_attributes: Attributes = Field(
        (),
        description="Attributes of queued jobs to send, besides those that the derived fields "
        "come from.",
    )
    machine_attributes: Attributes = Field(
        _SLOT_ATTRIBUTES, description="Attributes of slots to send."
    )
    all_attributes: bool = Field(
        False,
        description="Send the whole ads of queued jobs and slots. This puts more load on the "
        "schedds.",
    )
