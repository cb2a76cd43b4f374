"""Arrays, linear algebra, folds, optimisers and threads: numerical tools that know nothing of tables or search."""
