"""Matrices to weights."""
