"""Talks to OpenSearch or Elasticsearch, for the store, the feeds and `import --adstash`."""
