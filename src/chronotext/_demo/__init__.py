"""A generated corpus with planted drift, and the story that it tells."""
