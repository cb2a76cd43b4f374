"""Making and remaking a collection: build, retrain, refit, erase, and sharding."""
