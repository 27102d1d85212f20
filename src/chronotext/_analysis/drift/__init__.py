"""What changes in a corpus over time, beside what shuffled dates would show.

`analyzer` runs the analyses. `verdict`, `causes`, `words`, `vocabulary` and `labels` hold their
statistics. `summary` and the files of results hold their sentences, tables and charts.
"""
