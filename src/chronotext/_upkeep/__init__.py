"""Keeps a model good after it ships: whether it still is, and what to label if not."""
