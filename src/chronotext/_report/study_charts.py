"""Charts of the back-test and of the ageing and window studies."""

from chronotext._analysis.backtest import Backtest
from chronotext._analysis.studies.ageing import AgeingStudy
from chronotext._analysis.studies.window import OLD_FIRST, RECENT_FIRST, WindowStudy
from chronotext._evaluation.metrics import METRICS
from chronotext._utils.charts import Chart, Heatmap, LineChart


def score_by_period(backtest: Backtest) -> Chart:
    rows = backtest.periods
    scores = [None if row.thin else getattr(row, backtest.metric) for row in rows]
    return LineChart(
        "Score by period",
        "Each point was scored by a model that had seen only earlier documents. The distance "
        "to the dashed line is what a random split would have hidden.",
        [row.period for row in rows],
        {f"{backtest.method}, trained on the past": scores},
        [backtest.random_split_score] * len(rows),
        "what a random split claims",
        y_title=METRICS[backtest.metric],
        number_format=".3f",
    )


def train_by_test(ageing: AgeingStudy, periods: list[str]) -> Chart:
    scores = {(r.train_first, r.test_period): r.micro_f1 for r in ageing.rows if r.age is not None}
    trains, tests = periods[:-1], periods[1:]
    return Heatmap(
        "Train on one period, test on a later one",
        "A row is one model as it grows older. If colour fades to the right of the diagonal, "
        "models age; if a whole column is pale, that period is simply harder.",
        tests,
        trains,
        [[scores.get((train, test)) for test in tests] for train in trains],
        "micro F1",
        x_title="tested on",
        y_title="trained on",
    )


def ageing_curve(ageing: AgeingStudy) -> Chart:
    known = {age.age: age for age in ageing.ages}
    ages = range(min(known), max(known) + 1)
    rows = [known.get(age) for age in ages]
    fresh = [100 * row.over_fresh.size if row else None for row in rows]
    static = [100 * row.over_static.size if row else None for row in rows]
    return LineChart(
        "How a model ages",
        "How far a model of that age is ahead of another with as many training documents. "
        "Below zero, it is behind.",
        [str(age) for age in ages],
        {"against a fresh model": fresh, "against a sample of all earlier periods": static},
        from_zero=True,
        x_title="age, in periods",
        y_title="points of micro F1",
        number_format=".1f",
    )


def window_curve(window: WindowStudy) -> Chart:
    recent, old = window.curve(RECENT_FIRST), window.curve(OLD_FIRST)
    return LineChart(
        "How much history helps",
        f"Every model is tested on {recent[0].test_period}. Where the line of the newest periods "
        "levels off, older documents add nothing; its lead on the other is what recency is worth.",
        [str(row.periods) for row in recent],
        {
            "the newest periods": [row.micro_f1 for row in recent],
            "the oldest periods": [row.micro_f1 for row in old],
        },
        band=([row.micro_low for row in recent], [row.micro_high for row in recent]),
        band_name="95 % interval",
        x_title="periods trained on",
        y_title="micro F1",
        number_format=".3f",
    )
