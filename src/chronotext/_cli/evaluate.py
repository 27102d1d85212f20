from chronotext._cli.flags import MetricFlag, ModelArgument, PeriodFlags, RangeFlags
from chronotext._cli.reading import DataArgument, ReadingFlags
from chronotext._utils.results import Result


def evaluate(
    model: ModelArgument,
    data: DataArgument,
    periods: PeriodFlags,
    dates: RangeFlags,
    reading: ReadingFlags,
    metric: MetricFlag = None,
) -> Result:
    """Score a model on labelled documents: overall, by period and by label."""
    from chronotext._api.models import evaluate
    from chronotext._io.read import read_corpus
    from chronotext._model.model import Model

    loaded = Model.load(model)
    corpus = dates.apply(read_corpus(data, reading.to_reading(), loaded.read_options))
    return evaluate(
        loaded, corpus, metric=metric, period=periods.period, boundaries=periods.boundaries
    )
