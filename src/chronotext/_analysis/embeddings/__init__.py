"""Word vectors by period, and the words whose meaning moved."""
