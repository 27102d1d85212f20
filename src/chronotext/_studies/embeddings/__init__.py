"""`embed`: word vectors by period, and the words that moved."""
