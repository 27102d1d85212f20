"""Feature matrices to weights. Nothing here knows of text or time."""
