"""Runs every entrant with every seed, and sets the results side by side."""

import tempfile
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np

from chronotext._analysis.compare.candidates import Candidate
from chronotext._analysis.compare.result import Comparison, MethodScores
from chronotext._analysis.compare.runs import Run, run_once
from chronotext._analysis.compare.split import ComparisonSplit
from chronotext._analysis.studies.sampling import sampled_corpus
from chronotext._data.corpus import Corpus
from chronotext._data.labels import Labels
from chronotext._distributed.executor import distribute
from chronotext._evaluation.metrics import METRICS, ConfusionCounts
from chronotext._evaluation.scores import Scores, scores_of
from chronotext._evaluation.significance import Bootstrap, Difference, interval
from chronotext._methods.base import FitContext
from chronotext._model.config import TrainConfig
from chronotext._utils.cache import DiskCache
from chronotext._utils.errors import ChronotextError
from chronotext._utils.files import StrPath
from chronotext._utils.messages import pluralise
from chronotext._utils.progress import note


@dataclass(frozen=True)
class Contest:
    entrants: list[Candidate]
    config: TrainConfig
    seeds: int
    against: str | None
    keep: StrPath | bool
    per_period: int | None = None

    def __post_init__(self) -> None:
        if type(self.seeds) is not int or not 1 <= self.seeds <= 1000:
            raise ChronotextError(f"--seeds: {self.seeds} is out of range. Pass 1 to 1000.")
        titles = [entrant.title for entrant in self.entrants]
        if self.against is not None and self.against not in titles:
            raise ChronotextError(
                f'--against: "{self.against}" is not compared. Choose from {", ".join(titles)}.'
            )

    def hold(self, corpus: Corpus) -> Comparison:
        config = self.config
        if self.per_period is not None:
            corpus, config = sampled_corpus(corpus, config, self.per_period)
        dataset = config.make_dataset(corpus)
        context = config.fit_context(dataset.labels.multi_label)
        methods = [entrant.method for entrant in self.entrants]
        split = ComparisonSplit.of(dataset, config, methods, corpus.source)
        context = split.told_to_methods(context)
        for method in methods:
            method.validate(split.train, context)
        seeds = [(context.seed + step) % 2**32 for step in range(self.seeds)]
        with ExitStack() as stack:
            folder = self.keep or stack.enter_context(tempfile.TemporaryDirectory())
            kept = DiskCache(None if folder is True else Path(folder))
            runs = self._run(split, replace(context, checkpoints=kept.folder), seeds, kept)
        return self._judge(split, context, seeds, runs)

    def _run(
        self, split: ComparisonSplit, context: FitContext, seeds: list[int], kept: DiskCache
    ) -> dict[Candidate, list[Run]]:
        def run_of(entry: tuple[int, Candidate]) -> Run:
            seed, entrant = entry
            # No method is to be charged for the tokens that all of them use.
            _ = split.train.store.tokens
            run = run_once(entrant.method, split, self.config, replace(context, seed=seed), kept)
            if not run.reused:
                score = ConfusionCounts.from_labels(split.test.labels, run.predicted).score(
                    context.metric
                )
                note(f"{entrant.title}, seed {seed}: {score:.3f} in {run.seconds:.0f} s")
            return run

        found = distribute(run_of, list(product(seeds, self.entrants)), "Comparing")
        runs = {e: found[place :: len(self.entrants)] for place, e in enumerate(self.entrants)}
        if reused := sum(run.reused for own in runs.values() for run in own):
            note(f"Took {pluralise(reused, 'finished run')} from {kept.folder}; --fresh would not.")
        return runs

    def _judge(
        self,
        split: ComparisonSplit,
        context: FitContext,
        seeds: list[int],
        runs: dict[Candidate, list[Run]],
    ) -> Comparison:
        results, truth = _score(split.test.labels, context, runs, self.against), split.test.labels
        trained = split.train.labels.counts()
        commonest = Labels.from_lists([[truth.names[trained.argmax()]]] * len(truth))
        best = max(results, key=lambda result: np.nan_to_num(result.score)).title
        return Comparison(
            metric=context.metric,
            best=best,
            against=self.against or best,
            seeds=seeds,
            train_periods=split.periods.names[: split.periods.index_of(split.train.days)[-1] + 1],
            test_period=split.periods.names[-1],
            train_documents=len(split.train),
            development_documents=len(split.development),
            test_documents=len(truth),
            unseen_labels=[truth.names[i] for i in np.unique(truth.ids) if not trained[i]],
            majority=Scores(
                **scores_of(ConfusionCounts.from_labels(truth, commonest.reindex(truth.names)))
            ),
            embedding_seconds=sum(run.shared_seconds for own in runs.values() for run in own),
            results=results,
        )


def _score(
    truth: Labels, context: FitContext, runs: dict[Candidate, list[Run]], against: str | None
) -> list[MethodScores]:
    bootstrap = Bootstrap(truth, context.metric, context.seed)
    resampled = {e: bootstrap.scores([run.predicted for run in own]) for e, own in runs.items()}
    tallies = {
        e: [ConfusionCounts.from_labels(truth, run.predicted) for run in own]
        for e, own in runs.items()
    }

    def mean(entrant: Candidate, metric: str = context.metric) -> float:
        return float(np.mean([tally.score(metric) for tally in tallies[entrant]]))

    def difference(one: Candidate, other: Candidate) -> Difference | None:
        if one is other:
            return None
        return Difference.of(
            other.title, mean(one) - mean(other), resampled[one] - resampled[other]
        )

    reference = max(runs, key=lambda e: (e.title == against, np.nan_to_num(mean(e))))
    results = []
    for entrant, own in runs.items():
        by_seed = [tally.score(context.metric) for tally in tallies[entrant]]
        low, high = interval(resampled[entrant])
        results.append(
            MethodScores(
                **{metric: mean(entrant, metric) for metric in METRICS},
                method=entrant.name,
                embedding=entrant.embedding,
                chosen=own[0].chosen,
                score=mean(entrant),
                low=low,
                high=high,
                by_seed=by_seed,
                seed_deviation=float(np.std(by_seed, ddof=1)) if len(own) > 1 else None,
                seconds=float(np.mean([run.seconds for run in own])),
                versus=difference(entrant, reference),
                gain=difference(entrant, next(e for e in runs if e.name == entrant.name)),
            )
        )
    return results
