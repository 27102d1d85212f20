"""What a flag adds to any method: an encoder, metadata, or unlabelled texts."""
