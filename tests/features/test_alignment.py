import numpy as np
import pytest
from scipy.stats import ortho_group

from chronotext._analysis.embed import cosine_distances, untested_shifts
from chronotext._features.alignment import align, regression, rotation

RANDOM = np.random.default_rng(0)
VECTORS = RANDOM.normal(size=(200, 8))


def test_procrustes_recovers_a_known_rotation():
    turn = ortho_group.rvs(8, random_state=1)
    noisy = VECTORS @ turn + RANDOM.normal(0, 0.01, VECTORS.shape)
    np.testing.assert_allclose(rotation(VECTORS, noisy), turn, atol=0.01)


def test_regression_agrees_with_least_squares():
    target = VECTORS @ RANDOM.normal(size=(8, 8)) + RANDOM.normal(size=VECTORS.shape)
    expected = np.linalg.lstsq(VECTORS, target)[0]
    np.testing.assert_allclose(regression(VECTORS, target), expected, atol=0.01)


@pytest.mark.parametrize("mapping", [rotation, regression])
def test_maps_compose_into_the_newest_space_through_shared_words_only(mapping):
    periods = np.stack([VECTORS @ ortho_group.rvs(8, random_state=seed) for seed in range(4)])
    present = np.ones((4, 200), bool)
    periods[1, :50], present[1, :50] = 99, False
    aligned = align(periods, present, mapping)
    np.testing.assert_allclose(aligned[:, 50:], periods[[3, 3, 3, 3], 50:], atol=0.03)


def test_a_change_is_judged_against_equally_frequent_words():
    counts = np.geomspace(20, 20_000, 200).astype(int)
    noise = RANDOM.normal(size=(2, 200, 50)) * 3 / np.sqrt(counts)[:, None]
    vectors = RANDOM.normal(size=(200, 50)) + noise
    vectors[1, 150] += RANDOM.normal(0, 0.3, 50)
    shifts = untested_shifts(vectors, np.stack([counts] * 2), ["word"] * 200)
    assert cosine_distances(vectors, counts > 0)[1].argmax() < 50  # a rare word, by chance
    assert (shifts.words[0], shifts.periods[0].tolist()) == (150, [0, 1])
