"""A tiny job of every kind, which makes Numba compile each kernel as real jobs will call it."""

from dataclasses import dataclass

import polars as pl

from chronotext._data.corpus import Corpus
from chronotext._demo.tickets import generate_tickets
from chronotext._io.read import read
from chronotext._model.config import TrainConfig
from chronotext._model.prediction import ExtraColumns, Predictor
from chronotext._model.training import train_model
from chronotext._model.updating import update_model
from chronotext._monitoring.select import select_rows
from chronotext._utils.compiled import KERNELS, save_failure
from chronotext._utils.errors import ChronotextError, ignoring_warnings
from chronotext._utils.progress import Listener, listening, task
from chronotext._utils.results import Result, Section

_DOCUMENTS, _LABELS_PER_QUEUE = 400, 5
_EVERY_BLOCK = "units,pieces,piece_pairs,words+pairs,stems,lead,chars,skips,bytes4"
_CONFIGS = (
    TrainConfig("layered", settings={"features": _EVERY_BLOCK, "emphasis": 0.4}),
    TrainConfig("winnow"),
    TrainConfig("bayes"),
)


@dataclass(frozen=True, repr=False)
class Compilation(Result):
    """What `compile` has done."""

    compiled: int
    """The number of inner loops that this process has compiled."""
    cached: int
    """The number of inner loops that were compiled already."""

    def sections(self) -> list[Section]:
        if not self.compiled:
            return ["Everything was compiled already."]
        return [f"Compiled {self.compiled:,} inner loops. Later runs start at once."]


def compile_kernels() -> Compilation:
    """Fill the cache of compiled code."""
    corpus = _tiny_corpus()
    configs = *_CONFIGS, _for_many_labels(corpus.label_sets.names)
    with task("Compiling", len(configs)) as advance, ignoring_warnings():
        for config in configs:
            with listening(Listener()):
                _exercise(config, corpus)
            advance(1)
    if failure := save_failure():
        raise ChronotextError(failure)
    return Compilation(
        compiled=sum(kernel.stats.cache_misses.total() for kernel in KERNELS),
        cached=sum(kernel.stats.cache_hits.total() for kernel in KERNELS),
    )


def _tiny_corpus() -> Corpus:
    """Return tickets that are not all ASCII, and have more labels than one block of the solver."""
    label = pl.format("{} {}", "label", pl.row_index() % _LABELS_PER_QUEUE)
    return read(
        generate_tickets(_DOCUMENTS).select("date", label=label, text=pl.col("text") + " née")
    )


def _for_many_labels(labels: tuple[str, ...]) -> TrainConfig:
    return TrainConfig.from_options(
        method="shortlist", hierarchy=dict.fromkeys(labels, "all"), label_names=labels
    )


def _exercise(config: TrainConfig, corpus: Corpus) -> None:
    """Train, predict, explain, select and update."""
    past, future = corpus.take(slice(_DOCUMENTS // 2)), corpus.take(slice(_DOCUMENTS // 2, None))
    model = train_model(past, config)
    predictor = Predictor(model, ExtraColumns(explain=True))
    predictor.columns(future.texts, future.table, future.locations)
    if model.method.can_update:
        select_rows(model, future, n=10, random_share=0.2, seed=0)
        update_model(model, future, config.label_map)
