"""The store on OpenSearch, which several servers can share."""
