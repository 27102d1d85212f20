"""Back-testing, training and updating a `Model`, its file, and `Classifier`."""
