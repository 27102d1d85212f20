"""The public functions: one for each command, with a keyword for each flag."""
