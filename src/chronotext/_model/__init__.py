"""The classifier, and the file that holds it."""
