"""The commands that study a corpus."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Literal, Unpack

from chronotext._api.command import (
    DataOptions,
    FitOptions,
    PeriodOptions,
    TrainOptions,
    command,
    refuse_options,
)
from chronotext._model.keywords import FitKeywords, PeriodKeywords, ThreadKeywords, TrainKeywords
from chronotext._utils.errors import GATE_FAILED, ChronotextError, check_choice, check_integer
from chronotext._utils.files import StrPath, check_output
from chronotext._utils.filesystems import local_path
from chronotext._utils.keywords import subset
from chronotext._utils.messages import option
from chronotext._utils.progress import note

if TYPE_CHECKING:
    from distributed import Client

    from chronotext._analysis.audit import Audit
    from chronotext._analysis.backtest import Backtest
    from chronotext._analysis.compare.candidates import Methods
    from chronotext._analysis.compare.models import ModelComparison
    from chronotext._analysis.compare.result import Comparison
    from chronotext._analysis.drift.results import DriftAnalysis
    from chronotext._analysis.embed import WordHistory
    from chronotext._analysis.inspect import Inspection
    from chronotext._analysis.studies.ageing import AgeingStudy
    from chronotext._analysis.studies.profiles import ClassProfiles
    from chronotext._analysis.studies.window import WindowStudy
    from chronotext._demo.demo import Demo
    from chronotext._evaluation.origins import StatedOrigin
    from chronotext._methods.external import TextEstimator
    from chronotext._model.classifier import Classifier
    from chronotext._model.inputs import Data
    from chronotext._report.report import Report

    # A fitted classifier, a model file, or the name of a column of predictions.
    Trained = TextEstimator | StrPath


@command(ThreadKeywords)
def demo(
    output: StrPath = "chronotext-demo", *, seed: int = 0, **options: Unpack[ThreadKeywords]
) -> Demo:
    """Generate tickets whose language drifts, and show what that does to a classifier.

    Parameters
    ----------
    output : path, default="chronotext-demo"
        The folder for its files.

    Returns
    -------
    Demo
        The scores, and where the files are.
    """
    from chronotext._demo.demo import run_demo

    check_integer("seed", seed, minimum=0)
    return run_demo(local_path(output), seed)


@command(DataOptions)
def inspect(data: Data, **options: Unpack[DataOptions]) -> Inspection:
    """Show how a file is read: its columns, labels and dates, and the rows that lack one.

    Parameters
    ----------
    data : path, Corpus or table
        The documents.

    Returns
    -------
    Inspection
        What was read, and how.
    """
    from chronotext._analysis.inspect import inspect_corpus
    from chronotext._data.doubts import showing_doubts
    from chronotext._model.inputs import read_data

    with showing_doubts():
        return inspect_corpus(read_data(data, options))


@command(FitOptions)
def audit(
    data: Data,
    n: int = 100,
    *,
    output: StrPath | None = None,
    reason: Literal["wrong", "outdated"] | None = None,
    method: str | None = None,
    **options: Unpack[FitOptions],
) -> Audit:
    """List the rows most likely mislabelled, copies with conflicting labels, and leaks.

    It judges the past, so unlike a back-test it learns from both earlier and later documents.

    Parameters
    ----------
    data : path, Corpus or table
        The labelled documents.
    n : int, default=100
        The number of rows to list.
    output : path, optional
        The sheet to write: a .csv, .tsv, .jsonl, .parquet or .xlsx file, or "-" for standard
        output.
    reason : {"wrong", "outdated"}, optional
        List only labels that are "wrong", or only those that are "outdated".
    method : str, optional
        A method to consult beside the audit's own classifiers. `settings` and `encoder` apply to
        it.

    Returns
    -------
    Audit
        The suspects and their sheet, the changes of practice, the duplicates and the leaks.
    """
    from chronotext._analysis.audit import audit_corpus
    from chronotext._model.config import TrainConfig
    from chronotext._model.inputs import read_data

    check_integer("n", n, minimum=1)
    check_choice("reason", reason, ("wrong", "outdated"))
    check_output(output, data, options["label_map"])
    config = TrainConfig.from_options(method=method or "auto", **subset(options, FitKeywords))
    use_method = bool(method or config.settings or config.encoder)
    result = audit_corpus(read_data(data, options), config, n, reason, use_method)
    if output is not None:
        result.save(output)
    return result


@command(TrainOptions)
def backtest(
    data: Data,
    method: str | TextEstimator | None = None,
    *,
    study: Literal["rolling", "ageing", "window"] | None = None,
    folds: int = 4,
    per_period: int | None = None,
    predictions: StrPath | None = None,
    cluster: Client | str | None = None,
    **options: Unpack[TrainOptions],
) -> Backtest | AgeingStudy | WindowStudy:
    """Replay history: train on the past and test on what came next, beside a random split.

    Parameters
    ----------
    data : path, Corpus or table
        The labelled, dated documents.
    method : str or estimator, optional
        The method: "auto", "plain", "winnow" and others. By default "auto", or "winnow" in a study.

        It may be any scikit-learn classifier that takes texts. Each fold fits a clone.
    study : {"rolling", "ageing", "window"}, optional
        Run an experiment of D'hondt et al. (2014) instead. "ageing": how fast a model goes stale.
        "window": how much history to keep.
    folds : int, default=4
        The maximum number of folds.
    predictions : path, optional
        Write every test row with its out-of-time prediction and confidence to this .csv, .tsv,
        .jsonl, .parquet or .xlsx file.

    Returns
    -------
    Backtest, AgeingStudy or WindowStudy
        The scores of each fold, or the study's table.
    """
    from chronotext._analysis.backtest import rolling_backtest
    from chronotext._analysis.studies.ageing import ageing_study
    from chronotext._analysis.studies.window import window_study
    from chronotext._distributed.executor import using_cluster
    from chronotext._io.write import table_writer
    from chronotext._methods.external import EstimatorMethod
    from chronotext._model.config import TrainConfig
    from chronotext._model.inputs import read_data

    check_integer("folds", folds, minimum=1)
    check_choice("study", study, ("rolling", "ageing", "window"))
    is_rolling, estimator = study in (None, "rolling"), None
    if not is_rolling:
        refuse_options({"predictions": predictions}, f"with {option('study', study)}")
    check_output(predictions, data, options["label_map"])
    if method is not None and not isinstance(method, str):
        estimator, method = EstimatorMethod.of(method), None
        keys = "settings", "effort", "encoder", "pretrained", "meta"
        ours = {key: options.get(key) for key in keys}
        refuse_options(ours, "on an estimator")
    method = method or ("auto" if is_rolling else "winnow")
    config = TrainConfig.from_options(method=method, **subset(options, TrainKeywords))
    with using_cluster(cluster):
        corpus = read_data(data, options)
        if not is_rolling:
            run_study = ageing_study if study == "ageing" else window_study
            dataset = config.make_dataset(corpus)
            return run_study(dataset, config, method=estimator, per_period=per_period)
        if predictions is None:
            return rolling_backtest(corpus, config, folds, method=estimator, per_period=per_period)
        # Opened first, so that a name that cannot be written is refused before the long work.
        with table_writer(predictions) as write:
            result = rolling_backtest(
                corpus, config, folds, method=estimator, per_period=per_period, with_confidence=True
            )
            write(result.to_predictions())
        return result


@command(TrainOptions)
def profiles(
    data: Data,
    method: str = "winnow",
    *,
    of: str | Sequence[str] = (),
    at: str | Sequence[str | int] = (),
    top: int = 10,
    per_period: int | None = None,
    **options: Unpack[TrainOptions],
) -> ClassProfiles:
    """Show a label's top terms in models of different periods, side by side.

    Parameters
    ----------
    data : path, Corpus or table
        The labelled, dated documents.
    method : str, default="winnow"
        The method: "winnow", "plain" or another that weighs terms.
    of : str or list of str, optional
        A label to show, or several. By default, the three largest.
    at : str or list, optional
        The periods, such as "1981,1991,2001". By default, the first, the middle and the last.
    top : int, default=10
        The number of terms.

    Returns
    -------
    ClassProfiles
        The terms of each label in each period.
    """
    from chronotext._analysis.studies.profiles import class_profiles
    from chronotext._model.config import TrainConfig
    from chronotext._model.inputs import read_data

    check_integer("top", top, minimum=1)
    config = TrainConfig.from_options(method=method, **subset(options, TrainKeywords))
    labels = [of] if isinstance(of, str) else [str(label) for label in of]
    periods = [str(period).strip() for period in (at.split(",") if isinstance(at, str) else at)]
    dataset = config.make_dataset(read_data(data, options))
    return class_profiles(
        dataset, config, labels=labels, periods=periods, top=top, per_period=per_period
    )


@command(FitOptions)
def compare(
    data: Data,
    methods: Methods = None,
    *,
    models: str | Sequence[Trained] | Mapping[str, Trained] | None = None,
    predicted: str | Sequence[str] | None = None,
    fail_on: Literal["worse"] | None = None,
    origin: StatedOrigin | None = None,
    output: StrPath | None = None,
    embeddings: str | Sequence[str] | None = None,
    unlabelled: Data | None = None,
    seeds: int = 1,
    against: str | None = None,
    keep: StrPath | bool = True,
    per_period: int | None = None,
    cluster: Client | str | None = None,
    **options: Unpack[FitOptions],
) -> Comparison | ModelComparison:
    """Test methods or trained models against each other, with significance.

    Methods are trained on the earlier periods and tested on the last. Trained `models` are tested
    on all the documents.

    Parameters
    ----------
    data : path, Corpus or table
        The labelled, dated documents.
    methods : str, list or dict, optional
        The methods, such as "plain,auto". By default, Huang and Paul's eight (their Table 4).

        A list may also hold scikit-learn classifiers that take texts, which are cloned and fitted.
        A dict names them.
    models : str, list or dict, optional
        Model files or columns of predictions, such as "old.model,new.model". Each is tested
        against the first, and nothing is trained.

        A list may also hold fitted classifiers, ours or scikit-learn's. A dict names them.
    predicted : str or list of str, optional
        A column of predictions to test after the `models`, or several.
    fail_on : {"worse"}, optional
        With "worse", make the exit status 3 if a model is significantly worse than the first.

        The result holds it as ``exit_status``.
    output : path, optional
        Write the rows on which the `models` disagree to this .csv, .tsv, .jsonl, .parquet or .xlsx
        file.
    embeddings : str or list of str, optional
        Run rcnn and ntam with each of these: static, incremental, linear, procrustes, subword.
        "all" gives the paper's Table 5.
    unlabelled : path, Corpus or table, optional
        More dated texts for the embeddings to learn from. Any after the training periods are
        left out.
    seeds : int, default=1
        Train each method this often, and average.
    against : str, optional
        Test the others against this one. By default, the best method, or the first model.
    keep : path or bool, default=True
        The folder in which finished runs are kept. By default, your cache.

        False neither reuses nor keeps any run.

    Returns
    -------
    Comparison or ModelComparison
        Each one's score, with its interval and its test.
    """
    from chronotext._analysis.compare.candidates import make_candidates
    from chronotext._analysis.compare.methods import compare_methods
    from chronotext._distributed.executor import using_cluster
    from chronotext._model.config import TrainConfig
    from chronotext._model.inputs import read_data, read_unlabelled

    check_choice("fail_on", fail_on, ("worse",))
    if models is not None or predicted is not None:
        for_training = {
            "methods": methods,
            "embeddings": embeddings,
            "unlabelled": unlabelled,
            "seeds": seeds != 1,
            "per_period": per_period,
            "cluster": cluster,
            "min_tokens": options["min_tokens"] != 0,
            **subset(options, PeriodKeywords),
            **{key: options.get(key) for key in ("settings", "encoder", "gap", "device")},
        }
        refuse_options(for_training, "on models that are trained already")
        comparison = _compare_trained(data, models, predicted, against, origin, output, options)
        if fail_on and comparison.worse:
            return replace(comparison, exit_status=GATE_FAILED)
        return comparison
    refuse_options(
        {"fail_on": fail_on, "origin": origin, "output": output}, f"without {option('models')}"
    )
    # Settings and the encoder belong to the candidates, not to the config that they share.
    shared = subset(options, FitKeywords)
    settings, encoder = shared.pop("settings"), shared.pop("encoder")
    config = TrainConfig.from_options(**shared)
    candidates = make_candidates(methods, embeddings, settings, encoder)
    corpus = read_data(data, options)
    if unlabelled is not None:
        config = replace(config, unlabelled=read_unlabelled(unlabelled, corpus))
    with using_cluster(cluster):
        return compare_methods(
            corpus,
            config,
            candidates,
            seeds=seeds,
            against=against,
            keep=keep,
            per_period=per_period,
        )


def _compare_trained(
    data: Data,
    models: object,
    predicted: str | Sequence[str] | None,
    against: str | None,
    origin: StatedOrigin | None,
    output: StrPath | None,
    options: FitOptions,
) -> ModelComparison:
    from chronotext._analysis.compare.candidates import named_entries, split_names
    from chronotext._analysis.compare.models import compare_models
    from chronotext._evaluation.origins import stated_origin
    from chronotext._io.write import table_writer
    from chronotext._model.config import TrainConfig
    from chronotext._model.external import Columns

    entries = named_entries(models, "models")
    check_output(output, data, options["label_map"], *entries.values())
    columns = [predicted] if isinstance(predicted, str) else predicted or []
    for name in split_names(",".join(columns) or None, "predicted"):
        entries[name] = Columns(name)
    config = TrainConfig.from_options(**subset(options, FitKeywords))
    comparison = compare_models(
        data,
        entries,
        options,
        metric=config.metric,
        against=against,
        label_map=config.label_map,
        origin=stated_origin(origin),
    )
    if output is not None:
        with table_writer(output) as write:
            write(comparison.changed_rows)
    return comparison


@command(PeriodOptions)
def drift(
    data: Data,
    analysis: str | None = None,
    *,
    of: str | None = None,
    per_period: int | None = None,
    embeddings: bool = False,
    plan: bool = False,
    metric: str | None = None,
    seed: int = 0,
    **options: Unpack[PeriodOptions],
) -> DriftAnalysis:
    """Say whether the data drifts, in what way, and what that costs.

    Parameters
    ----------
    data : path, Corpus or table
        The dated documents.
    analysis : str, optional
        Run only one analysis, and show it in full: verdict, causes, words, overlaps, semantic,
        correlations, shares, cohorts or similarity.
    of : str, optional
        The label to show in shares, cohorts or similarity.
    per_period : int, optional
        The maximum number of documents in each period's equal sample. By default, 5,000.
    plan : bool, default=False
        Also give the advice of the command plan. This takes a few times as long as training.
    metric : str, optional
        The score: "accuracy", "micro_f1", "macro_f1" or "weighted_f1". By default, weighted F1, or
        micro F1 for several labels.

    Returns
    -------
    Drift, or the result of one analysis
        A `Drift` has an attribute for each analysis. All plot themselves in a notebook.
    """
    from chronotext._analysis.drift.analyzer import analyse_drift, check_analysis
    from chronotext._analysis.drift.summary import Drift
    from chronotext._model.config import TrainConfig
    from chronotext._model.inputs import read_data
    from chronotext._monitoring.plan.planner import PlanConfig, make_plan

    config = TrainConfig.from_options(metric=metric, seed=seed, **subset(options, PeriodKeywords))
    check_analysis(analysis, of)
    if plan and analysis is not None:
        raise ChronotextError(
            f"{option('plan')}: goes with the whole verdict, not with {option('analysis')}. "
            "Pass only one."
        )
    corpus = read_data(data, options)
    advice = make_plan(corpus, config, PlanConfig()).advice if plan else None
    result = analyse_drift(
        corpus, config, analysis=analysis, of=of, per_period=per_period, embeddings=embeddings
    )
    return result.with_advice(advice) if advice and isinstance(result, Drift) else result


@command(TrainOptions)
def report(
    data: Data,
    output: StrPath | None = None,
    *,
    model: Classifier | StrPath | None = None,
    title: str | None = None,
    method: str = "auto",
    per_period: int | None = None,
    embeddings: bool = False,
    examples: bool = False,
    **options: Unpack[TrainOptions],
) -> Report:
    """Write a model's card: how good it is, what changes in the data, and what to do.

    Parameters
    ----------
    data : path, Corpus or table
        The dated documents.
    output : path, optional
        The HTML page to write.

        Without it, the result's ``save`` writes the page later.
    model : Classifier or path, optional
        Describe this model, and score it on the documents that are later than its training data.
        By default, the one that train would give.
    title : str, optional
        The heading. By default, the file's name.
    per_period : int, optional
        The maximum number of documents in each period's equal sample. By default, 5,000.
    examples : bool, default=False
        Quote documents on the page. They may hold private details.

    Returns
    -------
    Report
        The findings and the page.
    """
    from chronotext._model.inputs import as_model, read_for_replay
    from chronotext._report.report import write_report

    check_output(output, data, model, options["label_map"])
    loaded = None if model is None else as_model(model)
    corpus, config = read_for_replay(loaded, data, method, options)
    return write_report(
        corpus,
        config,
        model=loaded,
        output=output,
        title=title,
        per_period=per_period,
        embeddings=embeddings,
        examples=examples,
    )


@command(PeriodOptions)
def embed(
    data: Data,
    embedding: str = "subword",
    *,
    output: StrPath | None = None,
    word: str | Sequence[str] = (),
    top: int = 20,
    most_words: int = 15_000,
    placeholders: bool = False,
    settings: Mapping[str, object] | None = None,
    seed: int = 0,
    **options: Unpack[PeriodOptions],
) -> WordHistory:
    """Train word vectors for each period, and list the words whose meaning moved.

    Parameters
    ----------
    data : path, Corpus or table
        The dated documents, which need no labels; or a folder of vectors that was saved earlier.
    embedding : str, default="subword"
        The kind of vectors: subword, incremental, linear, procrustes or static.
    output : path, optional
        The folder in which to save the vectors.
    word : str or list of str, optional
        A word whose neighbours to show in each period, or several.
    top : int, default=20
        How many of the words that moved to list.
    most_words : int, default=15000
        Keep this many of the commonest words.
    placeholders : bool, default=False
        Use one token each for user names, links and hashtags.
    settings : dict, optional
        Change a setting of fastText, such as dimensions or epochs.
    seed : int, default=0
        The random seed. Runs are identical only on one thread.

    Returns
    -------
    WordHistory
        The words that moved, the neighbours, and the vectors.
    """
    from chronotext._analysis.embed import WordHistory
    from chronotext._analysis.word_vectors import (
        VECTORS_FILE,
        WordVectors,
        holds_word_vectors,
        train_word_vectors,
    )
    from chronotext._data.doubts import tolerating_doubts
    from chronotext._model.config import TrainConfig
    from chronotext._model.inputs import read_data

    words = [word] if isinstance(word, str) else word
    folder = None if output is None else local_path(output)
    if folder is not None:
        if folder.exists() and not folder.is_dir():
            raise ChronotextError(f"{folder}: is a file. Name a folder to write.")
        check_output(folder / VECTORS_FILE if folder.exists() else folder, data)
    if holds_word_vectors(data):
        note(f"Reading the vectors in {data}; nothing is trained.")
        vectors = WordVectors.load(str(data))
    else:
        config = TrainConfig.from_options(seed=seed, **subset(options, PeriodKeywords))
        with tolerating_doubts("label", "weight"):
            corpus = read_data(data, options)
        vectors = train_word_vectors(
            corpus,
            config,
            embedding=embedding,
            settings=settings,
            max_words=most_words,
            placeholders=placeholders,
            required_words=words,
        )
    if folder is not None:
        if folder.exists():
            for name in vectors.file_names:
                check_output(folder / name, data)
        vectors.save(folder)
        note(f"Saved {', '.join(vectors.file_names)} and {VECTORS_FILE} in {folder}.")
    return WordHistory.of(vectors, words, top)
