"""Work on shards, in this process or on a Dask cluster. Workers touch immutable files, and never the catalogue."""
