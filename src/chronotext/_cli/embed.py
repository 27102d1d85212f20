from pathlib import Path
from typing import Annotated

import typer

from chronotext._cli.flags import FittingFlags, PeriodFlags, RangeFlags, flag
from chronotext._cli.reading import DataArgument, ReadingFlags
from chronotext._utils.errors import ChronotextError
from chronotext._utils.files import check_output
from chronotext._utils.progress import note
from chronotext._utils.results import Result

_PANEL = "Embeddings"


def embed(
    data: DataArgument,
    periods: PeriodFlags,
    dates: RangeFlags,
    reading: ReadingFlags,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="DIR", help="The folder to write. Pass it as DATA later on."
        ),
    ] = None,
    embedding: Annotated[
        str, flag(_PANEL, "KIND", "subword, incremental, linear, procrustes or static.")
    ] = "subword",
    word: Annotated[
        list[str] | None, flag(_PANEL, "TEXT", "Show its neighbours in each period. Repeatable.")
    ] = None,
    top: Annotated[int, flag(_PANEL, "N", "How many of the words that moved to list.")] = 20,
    most_words: Annotated[int, flag(_PANEL, "N", "Keep the commonest N words.")] = 15_000,
    placeholders: Annotated[
        bool, flag(_PANEL, "", "One token each for user names, links, hashtags.", "--placeholders")
    ] = False,
    settings: Annotated[
        list[str] | None, flag(_PANEL, "KEY=VALUE", "Such as dimensions=100 or epochs=5.", "--set")
    ] = None,
    seed: Annotated[int, flag(_PANEL, "N", "Fixes all that is random, with --threads 1.")] = 0,
) -> Result:
    """Train word vectors for each period, and list the words whose meaning moved."""
    from chronotext._analysis.embed import WordHistory
    from chronotext._analysis.word_vectors import (
        VECTORS_FILE,
        WordVectors,
        holds_word_vectors,
        train_word_vectors,
    )
    from chronotext._io.read import read_corpus
    from chronotext._model.config import TrainConfig

    if output is not None:
        if output.exists() and not output.is_dir():
            raise ChronotextError(f"{output}: is a file. Name a folder to write.")
        check_output(output / VECTORS_FILE if output.exists() else output, data)
    if holds_word_vectors(data):
        note(f"Reading the vectors in {data}; nothing is trained.")
        vectors = WordVectors.load(data)
    else:
        config = TrainConfig.from_options(
            period=periods.period, boundaries=periods.boundaries, seed=seed
        )
        changes = FittingFlags(settings=settings).parsed_settings()
        vectors = train_word_vectors(
            dates.apply(read_corpus(data, reading.to_reading())),
            config,
            embedding=embedding,
            settings=changes,
            max_words=most_words,
            placeholders=placeholders,
            required_words=word or (),
        )
    if output is not None:
        for name in vectors.file_names if output.exists() else ():
            check_output(output / name, data)
        vectors.save(output)
        note(f"Saved {', '.join(vectors.file_names)} and {VECTORS_FILE} in {output}.")
    return WordHistory.of(vectors, word or (), top)
