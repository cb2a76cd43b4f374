"""Arrays, linear algebra, the optimiser and threads: numerical tools that know nothing of tables or search."""
