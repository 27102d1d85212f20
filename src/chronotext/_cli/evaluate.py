from chronotext._base.results import Result
from chronotext._cli.flags import MetricFlag, ModelArgument, PeriodFlags, RangeFlags
from chronotext._cli.reading import DataArgument, ReadingFlags


def evaluate(
    model: ModelArgument,
    data: DataArgument,
    periods: PeriodFlags,
    dates: RangeFlags,
    reading: ReadingFlags,
    metric: MetricFlag = None,
) -> Result:
    """Score a model on labelled documents: overall, by period and by label."""
    from chronotext._corpus.read import read_corpus
    from chronotext._model.model import Model
    from chronotext._studies.evaluate import evaluate

    loaded = Model.load(model)
    corpus = dates.apply(read_corpus(data, reading.to_reading(), loaded.reading))
    return evaluate(
        loaded, corpus, metric=metric, period=periods.period, boundaries=periods.boundaries
    )
