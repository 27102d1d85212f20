"""Decision rules for the methods whose scores are log-odds."""

from chronotext._corpus.labels import Labels
from chronotext._validation.decision import Rule

# At an offset of 1 every label counts as equally common.
_OFFSETS = (0.0, 0.25, 0.5, 0.75, 1.0, 1.25, 1.5)
_THRESHOLDS = (0.0, -0.5, -1.0, -1.5, -2.0)


def odds_rules(labels: Labels, tuned: bool) -> list[Rule]:
    """The first is the paper's: the likeliest label, or those more likely than not."""
    if not tuned:
        return [Rule.above(0.0, labels)]
    if not labels.multi_label:
        return [Rule(offset) for offset in _OFFSETS]
    return [Rule.above(cut, labels, offset) for offset in _OFFSETS[:2] for cut in _THRESHOLDS]
