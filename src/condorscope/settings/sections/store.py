"""`[store]`: where finished jobs and trends are kept."""

from pydantic import Field

from condorscope.settings.connections import Connection, IndexPrefix, ServerUrl
from condorscope.settings.kinds import Count


class StoreSettings(Connection):
    """An OpenSearch cluster to store in, or the memory of the embedded database."""

    url: ServerUrl | None = Field(
        None,
        description="The URL of an [OpenSearch cluster](opensearch.md) to use as the store, "
        "instead of the embedded database.",
    )
    index_prefix: IndexPrefix = Field(
        "condorscope", description="The prefix of the names of the store's indices."
    )
    memory_mb: Count = Field(
        1000, ge=100, description="The most memory, in MB, that the embedded database may use."
    )
