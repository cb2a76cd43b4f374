"""From labels or pairs to a similarity."""
