"""What a model makes of each new document: all the work that grows with their number.

It holds no text and nothing of size documents x labels, so the parts of a large source can be
observed one by one, or on other machines, and then `joined`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from chronotext._data.corpus import Corpus
from chronotext._data.labels import Labels
from chronotext._data.locations import RowLocations
from chronotext._evaluation.metrics import DocumentCounts
from chronotext._features.dataset import Dataset
from chronotext._model.batch import not_hand_picked
from chronotext._model.lexicon import WordOccurrences
from chronotext._model.model import Model
from chronotext._utils.arrays import Floats, Ints, Mask
from chronotext._utils.progress import task


@dataclass(frozen=True, eq=False)
class Observations:
    locations: RowLocations
    days: Ints
    predicted: Labels
    confidence: Floats
    expected: DocumentCounts
    counted: DocumentCounts  # meaningless where a row is not `checked`
    checked: Mask  # the labelled rows, taken to be a random sample
    usage: WordOccurrences
    word_share: float  # of the documents, at random, that have their words in `usage`

    @classmethod
    def of(cls, model: Model, corpus: Corpus, word_share: float = 1.0) -> "Observations":
        """`corpus` must be labelled as the model's training data was: see `Model.read`."""
        observed = cls.of_dataset(model, Dataset.in_file_order(corpus), word_share)
        checked = corpus.labelled & not_hand_picked(corpus.table)
        return replace(observed, locations=corpus.locations, checked=checked)

    @classmethod
    def of_dataset(
        cls, model: Model, documents: Dataset, word_share: float = 1.0
    ) -> "Observations":
        """Observe rows that come from no file. None of them counts as checked."""
        labels, confidence, expected = [], [], []
        with task("Predicting", len(documents)) as advance:
            for batch in model.batches(documents):
                predictions = model.predict(batch)
                labels.append(predictions.labels)
                confidence.append(predictions.confidence)
                expected.append(predictions.expected_counts)
                advance(len(batch))
        predicted = Labels.concatenate(labels)
        return cls(
            RowLocations.from_count("", len(documents)),
            documents.days,
            predicted,
            np.concatenate(confidence),
            DocumentCounts.concatenate(expected),
            DocumentCounts.observed(documents.labels.reindex(predicted.names), predicted),
            np.zeros(len(documents), np.bool_),
            model.lexicon.occurrences(documents).subsample(word_share),
            word_share,
        )

    @classmethod
    def joined(cls, parts: Sequence["Observations"]) -> "Observations":
        return cls(
            RowLocations.concatenate([part.locations for part in parts]),
            np.concatenate([part.days for part in parts]),
            Labels.concatenate([part.predicted for part in parts]),
            np.concatenate([part.confidence for part in parts]),
            DocumentCounts.concatenate([part.expected for part in parts]),
            DocumentCounts.concatenate([part.counted for part in parts]),
            np.concatenate([part.checked for part in parts]),
            WordOccurrences.concatenate([part.usage for part in parts]),
            parts[0].word_share,
        )

    def __len__(self) -> int:
        return len(self.days)
