import numpy as np
import pytest
import yearly
from hypothesis import given
from hypothesis import strategies as st

from chronotext import ChronotextError
from chronotext._analysis.studies.protocol import EqualSamples
from chronotext._data.labels import Labels
from chronotext._data.splits import PeriodSample, sampled_rows, stratified_rows


def samples_of(sizes, per_period=None, min_periods=2, **options):
    dataset, config = yearly.set_up(yearly.table(sizes=sizes), **options)
    samples = EqualSamples.draw(dataset, config, per_period, min_periods, "x")
    return dataset, samples.periods, samples.left_out


@given(st.lists(st.sampled_from("aaaabbc"), min_size=1, max_size=80), st.data())
def test_each_label_keeps_its_share_to_within_one_document(names, data):
    labels, count = Labels.from_lists(names), data.draw(st.integers(1, len(names)))
    rows = stratified_rows(labels, count, np.random.default_rng(count))
    assert len(set(rows.tolist())) == count
    assert (abs(labels.take(rows).counts() - labels.counts() * count / len(names)) < 1).all()


def test_a_rare_label_keeps_its_share_beside_common_ones():
    labels = Labels.from_lists([["a", "b"]] * 90 + [["a", "rare"]] * 10 + [[]] * 20)
    for seed in range(10):
        rows = stratified_rows(labels, 24, np.random.default_rng(seed))
        assert labels.take(rows).counts().tolist() == [20, 18, 2]


def test_thin_periods_are_named_and_never_set_the_size():
    dataset, samples, left_out = samples_of((5, 200, 0, 120, 300, 22))
    assert [sample.name for sample in samples] == ["2001", "2003", "2004"]
    assert left_out == ["2000", "2005"]
    assert [sample.index for sample in samples] == [1, 3, 4]
    for sample in samples:
        days = dataset.days[sample.rows]
        assert len(days) == 120
        assert sample.start <= days.min() <= days.max() < sample.end


def test_periods_smaller_than_the_size_asked_for_are_left_out():
    _, samples, left_out = samples_of((200, 120, 300), per_period=150)
    assert (len(sampled_rows(samples)), left_out) == (300, ["2001"])


def test_the_seed_decides_the_sample():
    first, again, other = (samples_of((90, 90), 30, seed=s)[1][0].rows.tolist() for s in (0, 0, 1))
    assert first == again != other


@pytest.mark.parametrize(
    ("per_period", "min_periods", "message"),
    [
        (None, 3, "needs 3 periods.*found 2. `period=.quarter.` would give 8"),
        (150, 2, "needs 2 periods with 150 documents.*`per_period=100` would give 2"),
        (5, 2, "`per_period`: 5 is too few"),
    ],
)
def test_too_few_periods_get_a_remedy(per_period, min_periods, message):
    with pytest.raises(ChronotextError, match=message):
        samples_of((100, 200), per_period, min_periods)


@pytest.mark.parametrize(
    ("days", "words"),
    [(1826, "15 years"), (365, "3 years"), (91, "3 quarters"), (7, "3 weeks"), (1, "3 days")],
)
def test_periods_are_described_in_units_of_time(days, words):
    sample = PeriodSample("", 0, 0, days, None, slice(0))
    assert EqualSamples(None, [sample], []).span(3) == words
