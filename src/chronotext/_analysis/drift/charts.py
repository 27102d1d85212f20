"""The charts of the drift analyses, made from plain names and arrays."""

from collections.abc import Mapping

import numpy as np
from scipy import stats

from chronotext._analysis.drift.dataset import finite_mean, ratio
from chronotext._utils.arrays import Floats, Ints
from chronotext._utils.charts import SHUFFLED, BarChart, Chart, Heatmap, LineChart, StackedChart

_MAX_STACKED_LABELS = 7
_MAX_COHORT_BANDS = 12


def course_chart(signal: str, periods: list[str], course: Floats) -> Chart:
    return LineChart(
        title="The course of the change",
        caption="Each period's place along the main direction of change. A slope is gradual drift, "
        "a step is sudden, and a wave is recurring.",
        x=periods,
        series={signal: course},
        y_title="0: one state, 1: the other",
    )


def causes_chart(
    losses: Mapping[str, float], shuffled: list[float], metric: str, note: str
) -> Chart:
    return BarChart(
        title="The cause of the loss",
        caption="The bars add up to the loss on later documents; one to the left is a gain. A bar "
        f"that ends near its black mark may be chance. {note}",
        values={name: 100 * loss for name, loss in losses.items()},
        baseline=100 * np.copysign(shuffled, list(losses.values())),
        x_title=f"points of {metric} lost",
        number_format=".1f",
    )


def term_chart(term: str, examples: str, periods: list[str], series: Mapping[str, Floats]) -> Chart:
    return LineChart(
        title=term,
        caption=examples,
        x=periods,
        series=series,
        from_zero=True,
        height=120,
        number_format=".1%",
    )


def overlap_chart(title: str, caption: str, periods: list[str], overlaps: Floats) -> Chart:
    return Heatmap(
        title=title,
        caption=caption,
        x=periods,
        y=periods,
        values=overlaps,
        value_title="overlap",
        number_format=".3f" if finite_mean(overlaps) < 0.1 else ".2f",
    )


def shift_chart(words: str, periods: list[str], distances: Floats, shuffled: float) -> Chart:
    return Heatmap(
        title=f"Semantic distance of the {words}",
        caption=f"How far the words' vectors lie apart in two periods. With {SHUFFLED} it is "
        f"{shuffled:.2f}: only what lies above that is a change of meaning.",
        x=periods,
        y=periods,
        values=distances,
        value_title="distance",
    )


def correlation_chart(correlations: Mapping[str, float], shuffled: list[float]) -> Chart:
    return BarChart(
        title="Correlations between the measures",
        caption="Near 1 or -1, two measures tell the same story about which periods are alike.",
        values=correlations,
        baseline=np.copysign(shuffled, list(correlations.values())),
        x_title="r",
    )


def label_mix_chart(periods: list[str], shares: Mapping[str, Floats], note: str) -> Chart:
    stacked = np.nan_to_num(list(shares.values()))
    stacked = ratio(stacked, stacked.sum(0))
    series = dict(zip(list(shares)[:_MAX_STACKED_LABELS], stacked, strict=False))
    others = stacked[_MAX_STACKED_LABELS:]
    if len(others):
        series[f"{len(others):,} more"] = others.sum(0)
    return StackedChart(
        title="Label shares",
        caption=f"Each column is one period's mix of labels. {note}",
        x=periods,
        series=series,
        number_format=".1%",
    )


def combination_chart(periods: list[str], shares: Mapping[str, Floats], note: str) -> Chart:
    return LineChart(
        title="Label combinations",
        caption=f"The commonest, among documents with several labels. {note}",
        x=periods,
        series=shares,
        number_format=".1%",
    )


def label_share_chart(label: str, periods: list[str], shares: Floats, documents: Ints) -> Chart:
    overall_share = round(np.nansum(shares * documents)) / documents.sum()
    low, high = ratio(stats.binom.ppf([[0.025], [0.975]], documents, overall_share), documents)
    return LineChart(
        title=f"Share of {label}",
        caption="The share of each period's documents. Points outside the grey band are more than "
        "chance; a gap means that there were none.",
        x=periods,
        series={label: shares},
        band=(low, high),
        band_name=f"{SHUFFLED} (95 %)",
        from_zero=True,
        number_format=".1%",
    )


def cohort_chart(subject: str, periods: list[str], stable: Floats, by_origin: Floats) -> Chart:
    bands = {"stable": stable}
    for group in np.array_split(np.flatnonzero(np.isfinite(stable)), _MAX_COHORT_BANDS):
        if len(group):
            name = " to ".join(dict.fromkeys([periods[group[0]], periods[group[-1]]]))
            bands[name] = by_origin[:, group].sum(1)
    return StackedChart(
        title=f"Terms of {subject}, by first appearance",
        caption="A column is a period's vocabulary, coloured by when each term first appeared; "
        "stable terms are in every period. Bands that thin out to the right are words that fade.",
        x=periods,
        series=bands,
        ordered=True,
        y_title="different terms",
        number_format=",.0f",
    )


def new_terms_chart(subject: str, periods: list[str], new: Floats, shuffled: Floats) -> Chart:
    return LineChart(
        title=f"New terms of {subject}",
        caption="Terms that no earlier period has. Every sample brings some, as the dashed line "
        "shows: only the excess is new language, or longer documents.",
        x=periods,
        series={"new terms": new},
        baseline=shuffled,
        from_zero=True,
        height=180,
        number_format=",.0f",
    )


def similarity_chart(
    label: str, periods: list[str], similarities: Mapping[str, Floats], first_shuffled: Floats
) -> Chart:
    return LineChart(
        title=f"Similarity of {label} to its nearest labels",
        caption="The cosine between the labels' vocabularies. A rising line means that two labels "
        "are becoming harder to tell apart.",
        x=periods,
        series=similarities,
        baseline=first_shuffled,
        baseline_name=f"{next(iter(similarities))}, {SHUFFLED}",
        from_zero=True,
    )
