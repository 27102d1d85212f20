"""Experiments on a corpus or a model, each giving a result."""
