"""What a model remembers of its training, beside its weights."""
