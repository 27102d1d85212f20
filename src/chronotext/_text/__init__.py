"""Texts to tokens, and tokens to features."""
