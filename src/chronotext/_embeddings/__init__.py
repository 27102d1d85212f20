"""Word vectors by period, from token ids. Knows nothing of classifiers."""
