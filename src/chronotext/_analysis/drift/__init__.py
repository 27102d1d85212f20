"""What changes in a corpus over time, beside what shuffled dates would show.

`analyzer` runs the analyses. `verdict`, `causes`, `words`, `vocabulary` and `labels` hold their
statistics, `summary` and the three files of results their sentences, and `charts` their charts.
"""
