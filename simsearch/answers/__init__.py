"""From neighbours to a class, tags or a quantity. kind.py has what the three share, and each has a file of its own."""
