"""The default method `auto`, and the SVMs among which it chooses."""
