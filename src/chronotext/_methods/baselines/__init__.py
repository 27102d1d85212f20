"""Huang and Paul's two baselines that need no network."""
