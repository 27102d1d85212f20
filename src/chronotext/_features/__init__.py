"""Texts to tokens, tokens to features, and word embeddings."""
