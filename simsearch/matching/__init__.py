"""Whether two rows are the same thing: candidates, comparison features, the pair scorer and its training, clusters."""
