"""Whether a model is still good, judged on documents that need no labels."""

import numpy as np

from chronotext._data.corpus import Corpus
from chronotext._data.dates import NO_DAY
from chronotext._data.periods import PeriodSpec
from chronotext._data.splits import merge_thin, thin_periods
from chronotext._model.batch import INFORMATIVE, RANDOM, picked_as
from chronotext._model.model import Model
from chronotext._monitoring.estimate import Estimator
from chronotext._monitoring.health import Health, LabelShare, UnseenWord
from chronotext._monitoring.observed import Observations
from chronotext._monitoring.signals import VERDICTS, Signals, Signs
from chronotext._monitoring.topics import first_date, new_topics
from chronotext._utils.arrays import Ints
from chronotext._utils.errors import warn
from chronotext._utils.messages import pluralise, quote_all
from chronotext._utils.progress import note

_WORDS_KEPT = 30


def monitor_corpus(model: Model, corpus: Corpus, periods: PeriodSpec) -> Health:
    return judge(model, Observations.of(model, _representative(corpus)), periods)


def judge(model: Model, observed: Observations, rule: PeriodSpec) -> Health:
    _warn_if_learned(model, observed)
    estimator = Estimator(model.reference, observed.expected, observed.counted, observed.checked)
    topics, in_topic = new_topics(observed, model.history.documents)
    signs, periods = Signs(model, observed, in_topic), _periods(observed.days, rule)
    by_period = [signs.of(name, rows, estimator.estimate(rows)) for name, rows in periods.items()]
    whole = signs.of("", np.arange(len(observed)), estimator.overall([*periods.values()]))
    # A sudden fall must not hide behind a long, sound past.
    worst = max([whole, *by_period[-1:]], key=lambda each: VERDICTS.index(each.verdict))
    return Health(
        verdict=worst.verdict,
        reason=_reason(worst),
        metric="micro F1" if model.history.multi_label else "accuracy",
        estimate=whole.estimate,
        usual_score=model.reference.score,
        documents=len(observed),
        labelled=whole.labelled,
        corrected=estimator.corrects,
        unseen_share=whole.unseen_share,
        usual_unseen_share=model.lexicon.oov_rate,
        label_shift=whole.label_shift,
        periods=by_period,
        unseen_words=_unseen_words(observed),
        label_shares=_label_shares(model, observed),
        new_topics=topics,
    )


def _representative(corpus: Corpus) -> Corpus:
    # A document without text is predicted like any other, so it is judged like any other.
    corpus = corpus.usable(labels=False, dates=False, text=False)
    reasons = picked_as(corpus.table)
    if {*reasons} != {RANDOM, INFORMATIVE}:
        return corpus
    note(f"{corpus.source}: `select` wrote it, so only its random rows stand for new documents.")
    return corpus.take(reasons == RANDOM)


def _warn_if_learned(model: Model, observed: Observations) -> None:
    first, last = first_date(observed.days), model.history.last_date
    if first and last and first < last:
        warn(
            f"{observed.locations.source}: begins on {first}, before the training data ends on "
            f"{last}. Documents that the model has learned flatter the estimate; see --since."
        )


def _periods(all_days: Ints, rule: PeriodSpec) -> dict[str, Ints]:
    rows = np.flatnonzero(all_days != NO_DAY)
    if not len(rows):
        return {}
    if undated := len(all_days) - len(rows):
        note(f"{pluralise(undated, 'row')} without a date: in the totals, but in no period.")
    days = all_days[rows]
    asked = rule.divide(days)
    if thin := [asked.names[index] for index in thin_periods(days, asked)] * (len(asked) > 1):
        note(f"Too thin to judge alone, and so joined to a neighbour: {quote_all(thin, 5)}.")
    periods = merge_thin(days, asked)
    numbers = periods.index_of(days)
    return {name: rows[numbers == index] for index, name in enumerate(periods.names)}


def _reason(signals: Signals) -> str:
    if not signals.reasons:
        return "No sign of decay stands out from chance."
    sentence = f"In {signals.period}, " * bool(signals.period) + "; ".join(signals.reasons)
    return f"{sentence[0].upper()}{sentence[1:]}."


def _unseen_words(observed: Observations) -> list[UnseenWord]:
    usage = observed.usage
    held = usage.frequencies()
    words = usage.top_words(np.flatnonzero((usage.train_df == 0) & (held > 0)), held, _WORDS_KEPT)
    return [UnseenWord(usage.words[w], round(int(held[w]) / observed.word_share)) for w in words]


def _label_shares(model: Model, observed: Observations) -> list[LabelShare]:
    labels = observed.predicted
    shares = model.reference.label_shares.tolist(), (labels.counts() / len(labels)).tolist()
    rows = [LabelShare(*row) for row in zip(labels.names, *shares, strict=True) if any(row[1:])]
    return sorted(rows, key=lambda row: -abs(row.now - row.usual))
