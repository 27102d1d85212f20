from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from chronotext._solvers.centroids import Centroids
from chronotext._solvers.hard_negatives import HardNegativeSvm, LabelBlocks, group_labels
from chronotext._solvers.neighbours import keep_largest, nearest, similar_groups, transpose
from chronotext._solvers.svm import Layers, Svm
from chronotext._solvers.weights import Weights
from chronotext._utils.arrays import CSRMatrix


def random_rows(count, width, density, seed=0):
    return CSRMatrix.from_scipy(sparse.random(count, width, density, rng=seed))


def dense(matrix):
    return matrix.to_scipy().toarray()


def one_hot(labels, width):
    return CSRMatrix.from_scipy(sparse.csr_matrix(np.eye(width)[labels]))


@pytest.mark.parametrize("seed", range(3))
def test_the_search_agrees_with_a_dense_product(seed):
    queries, items = random_rows(30, 40, 0.1, seed), random_rows(50, 40, 0.1, seed + 9)
    queries = replace(queries, data=queries.data - np.float32(0.2))
    found, products = nearest(queries, transpose(items), 7)
    expected = dense(queries) @ dense(items).T
    assert products == pytest.approx(-np.sort(-expected)[:, :7], abs=1e-6)
    assert products == pytest.approx(np.take_along_axis(expected, found, 1), abs=1e-6)
    assert all(len(set(row)) == 7 for row in found.tolist())


def test_the_largest_entries_of_each_row_are_kept():
    matrix = random_rows(20, 30, 0.2)
    matrix = replace(matrix, data=matrix.data - np.float32(0.5))
    whole = dense(matrix)
    cutoffs = np.sort(np.abs(whole))[:, [-5]]
    assert (dense(keep_largest(matrix, 5)) == np.where(np.abs(whole) >= cutoffs, whole, 0)).all()


def test_groups_hold_similar_rows_and_each_row_once():
    kinds = np.arange(30) % 2
    matrix = CSRMatrix.from_scipy(sparse.hstack([np.eye(2)[kinds], sparse.eye(30)]))
    groups = similar_groups(matrix, 15, seed=0)
    assert sorted(group.tolist() for group in groups) == [[*range(0, 30, 2)], [*range(1, 30, 2)]]
    assert sorted(map(len, similar_groups(matrix, 4, seed=0))) == [2] + [4] * 7


def test_centroids_add_and_merge_like_the_rows_behind_them():
    matrix, labels, ones = random_rows(60, 25, 0.3), np.arange(60) % 5, np.ones(60)

    def fit(rows, labels, width):
        return Centroids.fit(matrix.take(rows), one_hot(labels[rows], width), ones)

    whole = fit(np.arange(60), labels, 5)
    sums = np.eye(5)[labels].T @ dense(matrix)
    expected = sums / np.linalg.norm(sums, axis=1, keepdims=True)
    assert dense(whole.by_label) == pytest.approx(expected, abs=1e-5)
    added = fit(np.arange(3), labels, 5).add(fit(np.arange(3, 60), labels, 5))
    assert dense(added.by_label) == pytest.approx(expected, abs=1e-5)
    targets = np.array([0, 1, 0, 2, 1])
    merged, refitted = whole.merge_labels(targets, 4), fit(np.arange(60), targets[labels], 4)
    assert dense(merged.by_label) == pytest.approx(dense(refitted.by_label), abs=1e-5)


def test_with_every_row_a_negative_it_is_the_ordinary_svm():
    matrix, targets = random_rows(200, 12, 0.6), one_hot(np.arange(200) % 32, 32)
    layers = Layers(np.arange(200) // 100, 0.5)
    centroids = Centroids.fit(matrix, targets, np.ones(200))
    blocks = LabelBlocks.find(group_labels(centroids, 0), centroids, matrix, targets, negatives=32)
    settings = {"epochs": 80, "tolerance": 0.0, "prune_threshold": 0.0}
    ours = HardNegativeSvm(**settings, blocks=blocks).fit(matrix, targets, layers=layers)
    prior = Weights(CSRMatrix.empty(12, 32), np.full(32, -1, np.float32))
    expected = Svm(**settings).fit(matrix, targets, None, layers, prior).scores(matrix)
    assert ours.scores(matrix) == pytest.approx(expected, abs=0.01)
    shortlist, _ = centroids.nearest(matrix, 6)
    listed = np.take_along_axis(expected, shortlist, 1)
    assert ours.scores_of(matrix, shortlist) == pytest.approx(listed, abs=0.01)


def test_a_long_row_is_a_negative_for_the_labels_that_prediction_would_list_for_it():
    matrix, targets = random_rows(200, 600, 0.5), one_hot(np.arange(200) % 100, 100)
    centroids = Centroids.fit(matrix, targets, np.ones(200))
    blocks = LabelBlocks.find(group_labels(centroids, 0), centroids, matrix, targets, negatives=2)
    listed = np.column_stack([centroids.nearest(matrix, 2)[0], targets.indices])
    for labels, rows in zip(blocks.labels, blocks.rows, strict=True):
        assert rows.tolist() == np.flatnonzero(np.isin(listed, labels).any(1)).tolist()
