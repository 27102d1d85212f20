"""Files and tables in, a `Corpus` out; and tables back to files."""
