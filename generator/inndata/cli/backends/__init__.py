"""Where `status`, `trigger`, `logs` and `query` do their work: in the cloud, or in local buckets."""
