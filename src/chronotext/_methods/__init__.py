"""Ways to learn from dated documents: one file for each, named in `registry`."""
