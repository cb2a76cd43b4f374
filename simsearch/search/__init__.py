"""From a query to its hits: filter, candidates from each shard, merge, re-rank."""
