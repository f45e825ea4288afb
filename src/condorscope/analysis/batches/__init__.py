"""What a whole batch, cluster or DAG stage should request, and how its jobs failed."""
