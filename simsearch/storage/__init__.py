"""A collection's state: immutable shards, a tail of recent rows, masks over removed ones, and how they are stored."""
