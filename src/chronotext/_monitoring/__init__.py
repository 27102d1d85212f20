"""Whether a model is still good, and which documents to label if it is not."""
