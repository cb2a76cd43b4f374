"""`evaluate` and `audit`: how good a collection is, and which of its labels are doubtful."""
