"""A linear model's answer to one text, in a fraction of the calls that suit a whole corpus.

For so little work, each call of NumPy costs more than its arithmetic. So this restates, in a few
compiled loops, what `FeatureSpace.transform` and `Calibration.probabilities` do.
"""

import re
import unicodedata
from collections.abc import Callable
from itertools import accumulate, chain, pairwise

import numpy as np

from chronotext._base.arrays import Bytes, Floats, Ints
from chronotext._base.matrix import Matrix
from chronotext._execution.compiled import compiled
from chronotext._methods.linear import LinearScorer
from chronotext._methods.predictor import Predictions, Predictor
from chronotext._text.blocks import parse_features
from chronotext._text.counts import DAMPED
from chronotext._text.strings import Strings
from chronotext._text.tokens import tokens_of
from chronotext._validation.calibration import SUREST

# What the blocks of these names count. A model with any other block has no shortcut.
_OF_WORDS: dict[str, Callable[[list[str]], list[str]]] = {
    "words": lambda words: words,
    "pairs": lambda words: [*map(" ".join, pairwise(words))],
    "stems": lambda words: [word[:5] for word in words],
    "lead": lambda words: words[:12],
}
_SPAN_SIZES = {"bytes4": 4, "bytes6": 6}
_SPACES = re.compile(r"[^\S\x1c-\x1f]+")  # as Polars counts them


class Shortcut:
    def __init__(self, predictor: Predictor, scorer: LinearScorer) -> None:
        self._predictor, self._space, self._weights = predictor, scorer.space, scorer.weights
        self._blocks = [vocabulary.block for vocabulary in scorer.space.vocabularies]
        self._has_spans = bool(_SPAN_SIZES.keys() & self._blocks)
        groups = parse_features(scorer.space.features)
        lengths = np.array([group.weight for group in groups])
        ends = np.cumsum([len(group.blocks) for group in groups])
        self._layout = scorer.space.first_columns, ends, lengths / np.linalg.norm(lengths)
        calibration, prior = predictor.calibration, predictor.prior
        curve = np.array([*calibration.curve, calibration.sharpness], float)
        self._calibration = predictor.rule.shifts(prior), prior, curve, calibration.multi_label

    @classmethod
    def of(cls, predictor: Predictor) -> "Shortcut | None":
        if type(scorer := predictor.scorer) is not LinearScorer or len(predictor.names) < 2:
            return None
        blocks = {vocabulary.block for vocabulary in scorer.space.vocabularies}
        return cls(predictor, scorer) if blocks <= {*_OF_WORDS, *_SPAN_SIZES} else None

    def predict(self, text: str) -> Predictions | None:
        """None for the rare text that has to take the general way."""
        space, predictor = self._space, self._predictor
        terms = self._of_words(text) | (_spans(text) if self._has_spans else {})
        if not terms.keys() >= {*self._blocks}:
            return None
        found = [each.terms.find(terms[each.block]) for each in space.vocabularies]
        columns, sizes = np.concatenate(found), np.array([*map(len, found)])
        values, starts = np.empty(len(columns), np.float32), np.zeros(2, np.int64)
        if not _weigh(columns, sizes, *self._layout, DAMPED, space.term_weights, values, starts):
            return None
        scores = self._weights.scores(Matrix(starts, columns, values, space.width))
        chances = np.empty(scores.shape)
        _calibrate(scores[0], *self._calibration, chances[0])
        return Predictions(predictor.rule.decide(scores, predictor.prior, predictor.names), chances)

    def warm_up(self) -> None:
        """Loads the compiled loops, which only a text with a known term reaches."""
        terms = self._space.vocabularies[0].terms
        self.predict(" ".join(terms.take(np.arange(min(len(terms), 9))).to_list()))

    def _of_words(self, text: str) -> dict[str, Strings]:
        words = tokens_of(text)
        lists = {block: _OF_WORDS[block](words) for block in self._blocks if block in _OF_WORDS}
        spelled = Strings.of(chain(*lists.values()))
        bounds = pairwise([0, *accumulate(map(len, lists.values()))])
        return {
            block: Strings(spelled.pool, spelled.begins[first:end], spelled.ends[first:end])
            for block, (first, end) in zip(lists, bounds, strict=True)
        }


def _spans(text: str) -> dict[str, Strings]:
    """There are none for a text with characters that Python does not know, and Polars may."""
    text = _SPACES.sub(" ", unicodedata.normalize("NFKC", text).lower()).strip(" ")
    if not (text.isascii() or text.isprintable()):
        return {}
    pool, spans = np.frombuffer(bytearray(text.encode()), np.uint8), {}
    for block, size in _SPAN_SIZES.items():
        spans[block] = Strings(pool, np.empty(len(text), np.int64), np.empty(len(text), np.int64))
        _cut(pool, size, spans[block].begins, spans[block].ends)
    return spans


@compiled
def _cut(text: Bytes, size: int, begins: Ints, ends: Ints) -> None:
    count = 0
    for begin in range(len(text)):
        if text[begin] & 0xC0 != 0x80:
            end = min(begin + size, len(text))
            while end < len(text) and text[end] & 0xC0 == 0x80:
                end -= 1
            begins[count], ends[count] = begin, end
            count += 1


@compiled
def _weigh(
    columns: Ints, sizes: Ints, first_columns: Ints, group_ends: Ints, group_lengths: Floats,
    strengths: Floats, term_weights: Floats, values: Floats, starts: Ints,
) -> bool:  # fmt: skip
    """Turns each block's terms, as found or -1, into one row. Says if the first block knew any."""
    read = count = block = 0
    known = False
    for group in range(len(group_ends)):
        begin, squares = count, 0.0
        while block < group_ends[group]:
            end = read + sizes[block]
            columns[read:end].sort()
            while read < end:
                term, repeats = columns[read], 0
                while read < end and columns[read] == term:
                    read, repeats = read + 1, min(repeats + 1, len(strengths) - 1)
                if term >= 0:
                    columns[count] = first_columns[block] + term
                    values[count] = strengths[repeats] * term_weights[columns[count]]
                    squares += values[count] * values[count]
                    count, known = count + 1, known or block == 0
            block += 1
        for entry in range(begin, count):
            values[entry] *= group_lengths[group] / np.sqrt(squares) if squares else 0
    starts[1] = count
    return known


@compiled
def _calibrate(
    scores: Floats, shifts: Floats, prior: Floats, curve: Floats, multi_label: bool, chances: Floats
) -> None:
    best, sharpness = 0, curve[4]
    for label in range(len(scores)):
        chances[label] = scores[label] + shifts[label]
        best = label if chances[label] > chances[best] else best
    top = chances[best]
    if multi_label:
        for label in range(len(scores)):
            odds = curve[0] * sharpness * chances[label] + curve[1] * (chances[label] - top)
            chances[label] = _chance(odds + curve[2] * np.log(prior[label]) + curve[3])
        return
    second, others = -np.inf, 0.0
    for label in range(len(scores)):
        second = second if label == best else max(second, chances[label])
    for label in range(len(scores)):
        chances[label] = 0 if label == best else np.exp(sharpness * (chances[label] - second))
        others += chances[label]
    odds = min(sharpness * (top - second) - np.log(others), np.log(1 / SUREST - 1))
    chance = _chance(curve[0] * odds + curve[1] * top + curve[2] * np.log(prior[best]) + curve[3])
    chance = max(chance, 1 / (others + 1) + SUREST)
    for label in range(len(scores)):
        chances[label] = chance if label == best else chances[label] * (1 - chance) / others


@compiled
def _chance(odds: float) -> float:
    return float(1 / (1 + np.exp(-min(max(odds, -30), 30))))
