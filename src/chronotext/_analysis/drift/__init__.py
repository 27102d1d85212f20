"""What changes in a corpus over time, beside what shuffled dates would show."""
