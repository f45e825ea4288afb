"""`[store]`: where finished jobs and trends are kept."""

from pydantic import Field

from condorscope.settings.connections import Connection, IndexPrefix, ServerUrl
from condorscope.settings.kinds import Count


class StoreSettings(Connection):
    """An OpenSearch cluster to store in, or the memory of the embedded database."""

    url: ServerUrl | None = Field(
        None, description="An OpenSearch cluster to store in, rather than the data folder."
    )
    index_prefix: IndexPrefix = Field("condorscope", description="How its indices' names start.")
    memory_mb: Count = Field(1000, ge=100, description="What the embedded database may use.")
