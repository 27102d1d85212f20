"""The public functions that study a corpus."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from chronotext._analysis.backtest import Backtest, rolling_backtest
from chronotext._analysis.compare.candidates import Names, make_candidates
from chronotext._analysis.compare.methods import compare_methods
from chronotext._analysis.compare.result import Comparison
from chronotext._analysis.drift.analyzer import analyse_drift, check_analysis
from chronotext._analysis.embed import WordHistory
from chronotext._analysis.studies.ageing import AgeingStudy, ageing_study
from chronotext._analysis.studies.window import WindowStudy, window_study
from chronotext._analysis.word_vectors import (
    MAX_WORDS,
    WordVectors,
    holds_word_vectors,
    train_word_vectors,
)
from chronotext._data.corpus import Corpus
from chronotext._data.read_options import ReadOptions
from chronotext._distributed.executor import using_cluster
from chronotext._io.read import read_corpus
from chronotext._model.config import TrainConfig
from chronotext._report.report import Report, write_report
from chronotext._utils.errors import ChronotextError
from chronotext._utils.files import StrPath, check_output
from chronotext._utils.parallel import using_threads

STUDIES = "rolling", "ageing", "window"


def backtest(
    data: Any,
    method: str | None = None,
    *,
    study: str | None = None,
    folds: int = 4,
    per_period: int | None = None,
    settings: Mapping[str, object] | None = None,
    metric: str | None = None,
    horizon: str | int | None = None,
    gap: str | None = None,
    period: str | None = None,
    boundaries: str | Sequence[object] | None = None,
    seed: int = 0,
    threads: int | None = None,
    cluster: Any = None,
    device: str | None = None,
    encoder: str | None = None,
    meta: str | Sequence[str] | None = None,
    stars: bool = False,
    min_tokens: int = 0,
    label_map: Mapping[Any, Any] | None = None,
    retire: Any = None,
) -> Backtest | AgeingStudy | WindowStudy:
    """Train on the past of a corpus, table or file, and test on what came next, `folds` times.

    `study="ageing"` and `study="window"` run the experiments of D'hondt et al. (2014) instead,
    by default with their method, `winnow`. `per_period` takes that many documents from each
    period. `cluster` is a Dask `Client`. The other arguments are those of `Classifier`.
    """
    if folds < 1:
        raise ChronotextError(f"folds: {folds} is too few. Pass 1 or more.")
    config = TrainConfig.from_options(
        method=method_for(study, method),
        settings=settings,
        metric=metric,
        horizon=horizon,
        gap=gap,
        period=period,
        boundaries=boundaries,
        seed=seed,
        device=device,
        encoder=encoder,
        meta=meta,
        stars=stars,
        min_tokens=min_tokens,
        label_map=label_map,
        retire=retire,
    )
    with using_threads(threads), using_cluster(cluster):
        return run_study(read_corpus(data, ReadOptions()), config, study, folds, per_period)


def method_for(study: str | None, method: str | None) -> str:
    """The method that was asked for, or else the study's own."""
    if study not in (None, *STUDIES):
        raise ChronotextError(f'--study: "{study}" is unknown. Choose from {", ".join(STUDIES)}.')
    return method or ("auto" if study in (None, "rolling") else "winnow")


def run_study(
    corpus: Corpus, config: TrainConfig, study: str | None, folds: int, per_period: int | None
) -> Backtest | AgeingStudy | WindowStudy:
    if study == "ageing":
        return ageing_study(config.make_dataset(corpus), config, per_period=per_period)
    if study == "window":
        return window_study(config.make_dataset(corpus), config, per_period=per_period)
    return rolling_backtest(corpus, config, folds, per_period=per_period)


def compare(
    data: Any,
    methods: Names = None,
    *,
    embeddings: Names = None,
    seeds: int = 1,
    against: str | None = None,
    keep: StrPath | bool = True,
    per_period: int | None = None,
    settings: Mapping[str, object] | None = None,
    metric: str | None = None,
    gap: str | None = None,
    period: str | None = None,
    boundaries: str | Sequence[object] | None = None,
    seed: int = 0,
    threads: int | None = None,
    cluster: Any = None,
    device: str | None = None,
    encoder: str | None = None,
    stars: bool = False,
    min_tokens: int = 0,
) -> Comparison:
    """Train `methods` on the earlier periods of a corpus, table or file, and test on the last.

    By default they are Huang and Paul's eight. Those that take `embeddings` run with each that is
    named, or with "all". Differences are taken `against` a method, by default the best. Finished
    runs are kept in the user's cache, or in the folder `keep`; False keeps and reuses nothing.
    `per_period` samples that many documents of each period. `cluster` is a Dask `Client`. The
    other arguments are those of `Classifier`.
    """
    config = TrainConfig.from_options(
        metric=metric,
        gap=gap,
        period=period,
        boundaries=boundaries,
        seed=seed,
        device=device,
        stars=stars,
        min_tokens=min_tokens,
    )
    candidates = make_candidates(methods, embeddings, settings, encoder)
    with using_threads(threads), using_cluster(cluster):
        return compare_methods(
            read_corpus(data, ReadOptions()),
            config,
            candidates,
            seeds=seeds,
            against=against,
            keep=keep,
            per_period=per_period,
        )


def drift(
    data: Any,
    analysis: str | None = None,
    *,
    of: str | None = None,
    period: str | None = None,
    boundaries: str | Sequence[object] | None = None,
    per_period: int | None = None,
    embeddings: bool = False,
    metric: str | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Any:
    """Whether a corpus, table or file drifts, in what way, and at what cost.

    The result has an attribute for each analysis: verdict, causes, words, overlaps, semantic,
    correlations, shares, cohorts and similarity. Naming one as `analysis` runs only that, and
    returns its result; the last three can be shown `of` one label. All plot themselves in a
    notebook. `per_period` is the most documents in the equal samples of the papers' measures.
    """
    config = TrainConfig.from_options(
        metric=metric, period=period, boundaries=boundaries, seed=seed
    )
    check_analysis(analysis, of)
    with using_threads(threads):
        return analyse_drift(
            read_corpus(data, ReadOptions()),
            config,
            analysis=analysis,
            of=of,
            per_period=per_period,
            embeddings=embeddings,
        )


def embed(
    data: Any,
    embedding: str = "subword",
    *,
    word: str | Sequence[str] = (),
    top: int = 20,
    most_words: int = MAX_WORDS,
    placeholders: bool = False,
    settings: Mapping[str, object] | None = None,
    period: str | None = None,
    boundaries: str | Sequence[object] | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> WordHistory:
    """Word vectors by period, the `top` words that moved, and the neighbours of each `word`.

    `data` is a corpus, table or file, which needs no labels; or a folder that `save` wrote.
    `embedding` is subword, incremental, linear, procrustes or static.
    """
    asked = [word] if isinstance(word, str) else word
    if holds_word_vectors(data):
        return WordHistory.of(WordVectors.load(data), asked, top)
    config = TrainConfig.from_options(period=period, boundaries=boundaries, seed=seed)
    with using_threads(threads):
        vectors = train_word_vectors(
            read_corpus(data, ReadOptions()),
            config,
            embedding=embedding,
            settings=settings,
            max_words=most_words,
            placeholders=placeholders,
            required_words=asked,
        )
        return WordHistory.of(vectors, asked, top)


def report(
    data: Any,
    output: StrPath | None = None,
    *,
    title: str | None = None,
    method: str = "auto",
    settings: Mapping[str, object] | None = None,
    metric: str | None = None,
    horizon: str | int | None = None,
    gap: str | None = None,
    period: str | None = None,
    boundaries: str | Sequence[object] | None = None,
    encoder: str | None = None,
    per_period: int | None = None,
    embeddings: bool = False,
    seed: int = 0,
    threads: int | None = None,
) -> Report:
    """Study a corpus, table or file, and write one HTML page to `output`, or later with `save`.

    The other arguments are those of `backtest` and `drift`.
    """
    config = TrainConfig.from_options(
        method=method,
        settings=settings,
        metric=metric,
        horizon=horizon,
        gap=gap,
        period=period,
        boundaries=boundaries,
        seed=seed,
        encoder=encoder,
    )
    if output is not None:
        check_output(output, *([data] if isinstance(data, str | Path) else []))
    with using_threads(threads):
        corpus = read_corpus(data, ReadOptions())
        return write_report(
            corpus, config, output=output, title=title, per_period=per_period, embeddings=embeddings
        )
