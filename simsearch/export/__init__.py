"""Taking a collection's model or vectors elsewhere."""
