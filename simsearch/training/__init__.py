"""Chooses a learner on folds, trains it, and judges it on held-out rows."""
