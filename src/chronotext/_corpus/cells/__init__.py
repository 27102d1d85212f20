"""What the cells of a column mean: texts, dates and labels."""
