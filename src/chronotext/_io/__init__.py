"""Files and tables to a `Corpus`, and tables to files."""
