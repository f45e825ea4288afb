"""The feeds to OpenSearch or Elasticsearch: finished jobs, and on request queues and slots."""

from collections.abc import Iterator

from condorscope.outputs.feeds.current_ads import CurrentAdsFeed
from condorscope.outputs.feeds.feed import Feed, FeedInputs
from condorscope.outputs.feeds.finished_jobs import finished_jobs_feed
from condorscope.outputs.feeds.opensearch_sink import OpenSearchSink


def feeds(inputs: FeedInputs) -> Iterator[Feed]:
    settings = inputs.settings.opensearch_feed
    endpoint, prefix = settings.endpoint, settings.index_prefix
    assert endpoint is not None
    yield finished_jobs_feed(
        "opensearch", inputs, OpenSearchSink(endpoint, prefix), settings.backfill
    )
    # With `_`, so that a dashboard of finished jobs on PREFIX-* does not count these.
    for name, wanted in (("queue", settings.queued_jobs), ("machines", settings.machines)):
        if wanted:
            sink = OpenSearchSink(endpoint, f"{prefix}_{name}", holds_slots=name == "machines")
            yield CurrentAdsFeed(f"opensearch_{name}", inputs, sink)
