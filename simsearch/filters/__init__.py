"""From `--where` to a mask over rows: its syntax, its binding to typed columns, and its conditions."""
