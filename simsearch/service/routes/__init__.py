"""A file for each group of routes. Each route reads its body, calls the collection and shapes the reply."""
