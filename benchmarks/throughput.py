"""How fast the stages are: the tokeniser, the solver, and prediction beside fastText's.

python benchmarks/throughput.py
"""

import re
import tempfile
import time
from unittest.mock import patch

import fasttext
import numba
import numpy as np
from harness import CORPORA, print_table, split

import chronotext
from chronotext._features.tokens import tokenise
from chronotext._methods.base import FitContext
from chronotext._methods.plain import Plain
from chronotext._model.config import TrainConfig
from chronotext._solvers import svm
from chronotext._utils.parallel import thread_count, using_threads

LINE = 64  # bytes: the weights of one feature for sixteen labels


def seconds(action):
    """The best of three."""
    times = []
    for _ in range(3):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return min(times)


def memory_bandwidth():
    """Bytes per second that one thread reads and writes, copying far more than any cache holds."""
    source, target = np.ones((2, 1 << 29), np.uint8)
    return 2 * source.nbytes / seconds(lambda: np.add(source, 1, out=target))


def solver_bandwidth(corpus):
    """Bytes per second on one thread: each row's entries and lines, and lines again if it moves."""
    moved, spent, descend = [], [], svm.Svm.descend

    def timed(self, rows, signs, order, *, active, **others):
        start = time.perf_counter()
        descend(self, rows, signs, order, active=active, **others)
        spent.append(time.perf_counter() - start)
        entries = np.diff(rows.matrix.indptr)[order]
        moved.append(entries.sum() * (8 + LINE) + entries[active[order]].sum() * LINE)

    with patch.object(svm.Svm, "descend", timed), using_threads(1):
        Plain().fit(TrainConfig().make_dataset(corpus), FitContext("micro_f1"))
    return sum(moved[1:]) / sum(spent[1:])  # the first also loads the compiled loop


def widest_vectors():
    """The registers in which the solver's compiled loop multiplies."""
    fresh = numba.njit(error_model="numpy")(svm._descend.py_func)  # cached code cannot be inspected
    fresh.compile(svm._descend.signatures[0])
    assembly = "".join(fresh.inspect_asm().values())
    found = set(re.findall(r"mulps.*%([xyz]mm)|fmul\s+v\d+\.(4s)", assembly))
    return max(map("".join, found), default="none")


def fasttext_predictor(corpus):
    """Trained briefly: its speed of prediction does not depend on how well it was trained."""

    def words(text):
        return " ".join(re.findall(r"\w+", text.lower()))

    multi = corpus.label_sets.multi_label
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        for labels, text in zip(corpus.label_sets.to_lists(), corpus.texts, strict=True):
            print(*(f"__label__{label}" for label in labels), words(text), file=file)
        file.flush()
        loss = "ova" if multi else "softmax"
        model = fasttext.train_supervised(file.name, epoch=1, wordNgrams=2, loss=loss, verbose=0)
    return lambda texts: model.predict([*map(words, texts)], k=4 if multi else 1)


def measure(name, bandwidth):
    past = chronotext.read(split(name) / "train.csv")
    texts = chronotext.read(split(name) / "unlabelled.csv").texts.to_list()
    megabytes = past.texts.str.len_bytes().sum() / 1e6
    solver = solver_bandwidth(past)
    ours, theirs = chronotext.Classifier().fit(past).predict, fasttext_predictor(past)
    ours, theirs = (len(texts) / seconds(lambda f=f: f(texts)) for f in (ours, theirs))
    return [
        name, f"{megabytes / seconds(lambda: tokenise(past.texts)):.0f}",
        f"{solver / 1e9:.0f} ({solver / bandwidth:.0%})",
        f"{ours:,.0f}", f"{theirs:,.0f}", f"{ours / theirs:.1f}",
    ]  # fmt: skip


if __name__ == "__main__":
    bandwidth = memory_bandwidth()
    rows = [measure(name, bandwidth) for name in CORPORA[-3:]]
    columns = "tokeniser, MB/s", "solver, GB/s", "predict, documents/s", "fastText's", "times"
    print_table(["corpus", *columns], rows)
    print(f"{thread_count()} threads. One thread copies {bandwidth / 1e9:.0f} GB/s.")
    print(f"The solver multiplies in the registers {widest_vectors()}.")
