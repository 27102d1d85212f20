"""Warns when texts carry their own label as a tag, with the effect on the score."""

from chronotext._evaluation.metrics import METRICS
from chronotext._features.dataset import Dataset
from chronotext._io.label_in_text import tagged_share, without_labels
from chronotext._methods.plain import Plain
from chronotext._methods.shortlist import affordable
from chronotext._model.backtester import Backtester
from chronotext._utils.errors import warn
from chronotext._utils.messages import option

_MIN_TAGGED_SHARE = 0.3  # set by hand


def warn_of_label_tags(backtester: Backtester) -> None:
    """If many texts have a tag, score a plain model on the newest fold with and without it."""
    share = tagged_share(backtester.dataset.texts, backtester.dataset.labels)
    if share < _MIN_TAGGED_SHARE or not backtester.search.splits:
        return
    (train, test), context = backtester.search.splits[-1], backtester.context
    method = affordable(Plain(), train.labels)
    fitted, rule = backtester.fits.fit(method, train), method.decision_rules(train.labels)[0]
    untagged = Dataset.from_texts(without_labels(test.texts, test.labels), test.days)
    with_tags, without_tags = (
        fitted.test(documents, rule).score(context.metric)
        for documents in (test, untagged.with_labels(test.labels))
    )
    warn(
        f"About {share:.0%} of the texts carry their own label, and the forecast assumes that new "
        f"texts will too. Without it, a plain model's {METRICS[context.metric]} on the newest "
        f"documents is {without_tags:.3f}, not {with_tags:.3f}. To train for texts without it, "
        f"pass {option('label_in_text', 'remove')}."
    )
