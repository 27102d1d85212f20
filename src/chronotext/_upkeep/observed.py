"""What a model makes of each new document: all the work that grows with their number.

It holds no text and nothing of size documents x labels, so the parts of a large source can be
observed one by one, or on other machines, and then `joined`.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from chronotext._base.arrays import Flags, Floats, Ints
from chronotext._corpus.corpus import Corpus
from chronotext._corpus.labels import Labels
from chronotext._corpus.places import Places
from chronotext._execution.progress import task
from chronotext._model.batch import fair_rows
from chronotext._model.model import Model
from chronotext._model.records.expectation import Hits
from chronotext._model.records.lexicon import Usage
from chronotext._text.documents import Documents


@dataclass(frozen=True, eq=False)
class Observed:
    places: Places
    days: Ints
    predicted: Labels
    confidence: Floats
    expected: Hits
    counted: Hits  # meaningless where a row is not `checked`
    checked: Flags  # the labelled rows, taken to be a random sample
    usage: Usage
    word_share: float  # of the documents, at random, that have their words in `usage`

    @classmethod
    def of(cls, model: Model, corpus: Corpus, word_share: float = 1.0) -> "Observed":
        """`corpus` must be labelled as the model's training data was: see `Model.read`."""
        documents, labels, confidence, expected = Documents.of_corpus(corpus), [], [], []
        with task("Predicting", len(corpus)) as advance:
            for batch in documents.batches(model.predictor.batch_size):
                predictions = model.predictor.predict(batch)
                labels.append(predictions.labels)
                confidence.append(predictions.confidence)
                expected.append(Hits.expected(predictions))
                advance(len(batch))
        predicted = Labels.concatenate(labels)
        return cls(
            corpus.places,
            corpus.days,
            predicted,
            np.concatenate(confidence),
            Hits.concatenate(expected),
            Hits.counted(corpus.label_sets.numbered_like(predicted.names), predicted),
            corpus.labelled & fair_rows(corpus.table),
            model.lexicon.usage(documents).thinned(word_share),
            word_share,
        )

    @classmethod
    def joined(cls, parts: Sequence["Observed"]) -> "Observed":
        return cls(
            Places.joined([part.places for part in parts]),
            np.concatenate([part.days for part in parts]),
            Labels.concatenate([part.predicted for part in parts]),
            np.concatenate([part.confidence for part in parts]),
            Hits.concatenate([part.expected for part in parts]),
            Hits.concatenate([part.counted for part in parts]),
            np.concatenate([part.checked for part in parts]),
            Usage.concatenate([part.usage for part in parts]),
            parts[0].word_share,
        )

    def __len__(self) -> int:
        return len(self.days)
