import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from chronotext._solvers import svm
from chronotext._solvers.svm import BIAS_FEATURE, Layers, Svm
from chronotext._solvers.weights import Weights
from chronotext._utils.arrays import CSRMatrix
from chronotext._utils.parallel import using_threads

ROWS, FEATURES, LABELS = 300, 40, 19
EXACT = Svm(c=0.6, epochs=200, tolerance=0, prune_threshold=0)


@pytest.fixture(scope="module")
def problem():
    random = np.random.default_rng(0)
    x = normalize(sparse.random(ROWS, FEATURES, density=0.2, random_state=random, format="csr"))
    scores = x @ random.normal(size=(FEATURES, LABELS)) + random.normal(size=(ROWS, LABELS)) / 3
    return x, scores > np.quantile(scores, 0.8, axis=0)


def fit(learner, x, members, *more):
    return learner.fit(
        CSRMatrix.from_scipy(x), CSRMatrix.from_scipy(sparse.csr_matrix(members)), *more
    )


def reference(x, members, sample_weights=None):
    """LinearSVC's weights, features x labels, with the bias as a column of `x`."""
    model = LinearSVC(C=0.6, fit_intercept=False, tol=1e-9, dual=False)
    return np.transpose([model.fit(x, y, sample_weights).coef_[0].copy() for y in members.T])


def with_bias(x):
    return np.c_[x.toarray(), np.full(x.shape[0], BIAS_FEATURE)]


def dense(weights):
    return np.r_[weights.by_feature.to_scipy().toarray(), [weights.bias / BIAS_FEATURE]]


@pytest.mark.parametrize("weighted", [False, True])
def test_reaches_the_optimum_of_linear_svc(problem, weighted):
    x, members = problem
    sample_weights = np.linspace(0.2, 2, ROWS) if weighted else None
    expected = reference(with_bias(x), members, sample_weights)
    assert dense(fit(EXACT, x, members, sample_weights)) == pytest.approx(expected, abs=1e-3)


def test_layers_are_feature_augmentation_folded_back(problem):
    x, members = problem
    depths = np.arange(ROWS) // 100
    copies = [with_bias(x) * (0.7 * (depths >= layer))[:, None] for layer in (1, 2)]
    general, *layers = np.split(reference(np.hstack([with_bias(x), *copies]), members), 3)
    fitted = fit(EXACT, x, members, None, Layers(depths, 0.7))
    assert dense(fitted) == pytest.approx(general + 0.7 * sum(layers), abs=1e-3)


def test_the_quick_default_comes_close_to_the_optimum(problem):
    x, members = problem

    def objective(weights):
        losses = np.maximum(1 - (2 * members - 1) * (with_bias(x) @ weights), 0) ** 2
        return (weights**2).sum() / 2 + 0.6 * losses.sum()

    assert objective(dense(fit(Svm(), x, members))) < 1.03 * objective(
        dense(fit(EXACT, x, members))
    )


def test_threads_change_no_weight(problem):
    with using_threads(1):
        alone = fit(Svm(), *problem)
    with using_threads(3):
        assert np.array_equal(dense(fit(Svm(), *problem)), dense(alone))


def test_never_holds_all_features_by_all_labels():
    count, width = 2000, 20_000
    x = sparse.random(count, width, density=5e-4, random_state=np.random.default_rng(0))
    x, members = CSRMatrix.from_scipy(normalize(x)), CSRMatrix.from_scipy(sparse.eye(count))
    Svm().fit(x, CSRMatrix.from_scipy(sparse.eye(count, 1)))  # compiles
    tracemalloc.start()
    with using_threads(2):
        weights = Svm().fit(x, members)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < count * width * 4 / 3
    assert (weights.scores(x).argmax(1) == np.arange(count)).mean() > 0.99


def test_scores_and_pruning_agree_with_dense_arithmetic(problem):
    x, _ = problem
    full = np.random.default_rng(1).normal(size=(FEATURES, LABELS))
    weights = Weights.from_dense(full, np.arange(LABELS), threshold=0.5)
    expected = x @ (full * (abs(full) > 0.5)) + np.arange(LABELS)
    assert weights.scores(CSRMatrix.from_scipy(x)) == pytest.approx(expected, abs=1e-5)
    kept = weights.compact(np.arange(FEATURES), max_weights=100).by_feature.data
    assert np.sort(abs(kept)) == pytest.approx(np.sort(abs(full.ravel()))[-100:], rel=1e-3)


def test_the_inner_loop_works_on_whole_vectors(problem, monkeypatch):
    numba = pytest.importorskip("numba")
    uncached = numba.njit(svm._descend.py_func)
    monkeypatch.setattr(svm, "_descend", uncached)
    fit(Svm(), *problem)
    assert "fmul <16 x float>" in uncached.inspect_llvm(uncached.signatures[0])
