"""`fit`, `predict` and `goodness`: predictors of a class, a number, a level or a ranking, over any similarity."""
