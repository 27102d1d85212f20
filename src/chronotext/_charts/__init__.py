"""Charts as plain data, which a notebook or a page can draw."""
