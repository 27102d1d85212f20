"""Runs every entrant with every seed, and sets the results side by side."""

import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from chronotext._base.errors import ChronotextError
from chronotext._base.files import AnyPath
from chronotext._corpus.corpus import Corpus
from chronotext._corpus.labels import Labels
from chronotext._corpus.places import counted
from chronotext._corpus.read import read_corpus
from chronotext._corpus.reading import Reading
from chronotext._execution.executor import spread, using_cluster
from chronotext._execution.jobs import using_threads
from chronotext._execution.progress import note
from chronotext._methods.kept import Kept
from chronotext._methods.method import Context
from chronotext._model.plan import Plan
from chronotext._model.preparation import Preparation
from chronotext._studies.breakdown import Scores, scores_of
from chronotext._studies.compare.entrants import Entrant, Names, line_up
from chronotext._studies.compare.result import Comparison, MethodScores
from chronotext._studies.compare.runs import Run, run_once
from chronotext._studies.compare.significance import Bootstrap, Difference, interval
from chronotext._studies.compare.split import Split
from chronotext._studies.sampling import sampled_corpus
from chronotext._validation.metrics import METRICS, Tally


def compare(
    data: Any,
    methods: Names = None,
    *,
    embeddings: Names = None,
    seeds: int = 1,
    against: str | None = None,
    keep: AnyPath | bool = True,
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
    preparation = Preparation(stars, min_tokens)
    plan = Plan(metric=metric, gap=gap, period=period, boundaries=boundaries, seed=seed)
    plan = replace(plan, device=device, preparation=preparation)
    entrants = line_up(methods, embeddings, settings or {}, encoder)
    contest = Contest(entrants, plan, seeds, against, keep, per_period)
    with using_threads(threads), using_cluster(cluster):
        return contest.hold(read_corpus(data, Reading()))


@dataclass(frozen=True)
class Contest:
    entrants: list[Entrant]
    plan: Plan
    seeds: int
    against: str | None
    keep: AnyPath | bool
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
        plan = self.plan
        if self.per_period is not None:
            corpus, plan = sampled_corpus(corpus, plan, self.per_period)
        examples, context = plan.set_up(corpus)
        methods = [entrant.method for entrant in self.entrants]
        split = Split.of(examples, context, methods, corpus.source)
        context = split.told_to_methods(context)
        for method in methods:
            method.check(split.train, context)
        seeds = [(context.seed + step) % 2**32 for step in range(self.seeds)]
        with ExitStack() as stack:
            folder = self.keep or stack.enter_context(tempfile.TemporaryDirectory())
            kept = Kept(None if folder is True else Path(folder))
            runs = self._run(split, replace(context, checkpoints=kept.folder), seeds, kept)
        return self._judge(split, context, seeds, runs)

    def _run(
        self, split: Split, context: Context, seeds: list[int], kept: Kept
    ) -> dict[Entrant, list[Run]]:
        def run_of(entry: tuple[int, Entrant]) -> Run:
            seed, entrant = entry
            # No method is to be charged for the tokens that all of them use.
            _ = split.train.documents.collection.tokens
            run = run_once(entrant.method, split, replace(context, seed=seed), kept)
            if not run.reused:
                score = Tally.of(split.test.labels, run.predicted).score(context.metric)
                note(f"{entrant.title}, seed {seed}: {score:.3f} in {run.seconds:.0f} s")
            return run

        found = spread(run_of, list(product(seeds, self.entrants)), "Comparing")
        runs = {e: found[place :: len(self.entrants)] for place, e in enumerate(self.entrants)}
        if reused := sum(run.reused for own in runs.values() for run in own):
            note(f"Took {counted(reused, 'finished run')} from {kept.folder}; --fresh would not.")
        return runs

    def _judge(
        self, split: Split, context: Context, seeds: list[int], runs: dict[Entrant, list[Run]]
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
            train_periods=split.periods.names[: split.periods.of(split.train.days)[-1] + 1],
            test_period=split.periods.names[-1],
            train_documents=len(split.train),
            development_documents=len(split.development),
            test_documents=len(truth),
            unseen_labels=[truth.names[i] for i in np.unique(truth.ids) if not trained[i]],
            majority=Scores(**scores_of(Tally.of(truth, commonest.numbered_like(truth.names)))),
            embedding_seconds=sum(run.shared_seconds for own in runs.values() for run in own),
            results=results,
        )


def _score(
    truth: Labels, context: Context, runs: dict[Entrant, list[Run]], against: str | None
) -> list[MethodScores]:
    bootstrap = Bootstrap(truth, context.metric, context.seed)
    resampled = {e: bootstrap.scores([run.predicted for run in own]) for e, own in runs.items()}
    tallies = {e: [Tally.of(truth, run.predicted) for run in own] for e, own in runs.items()}

    def mean(entrant: Entrant, metric: str = context.metric) -> float:
        return float(np.mean([tally.score(metric) for tally in tallies[entrant]]))

    def difference(one: Entrant, other: Entrant) -> Difference | None:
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
