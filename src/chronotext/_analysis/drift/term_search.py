"""Finds the words that rose, fell or changed label between an early and a late era."""

from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from chronotext._analysis.drift.timeline import MOST_LABELS, Timeline, sums_by
from chronotext._utils.arrays import Floats, Ints

EARLY, BETWEEN, LATE = range(3)
_FEWEST_DOCUMENTS, _LEAST_GROWTH = 10, 2.0
# A word's label is one that so many of its documents have, and whose share then moves so far.
_LEAST_SHARE, _LEAST_MOVE = 0.3, 0.2
_TERMS_AT_ONCE = 4096


@dataclass(frozen=True, eq=False)
class Moves:
    """For each term. A strength of 0 means that it did not move."""

    strengths: Floats
    old: Ints
    new: Ints


class TermSearch:
    """Every method takes each document's era, so that it can be run on shuffled ones too."""

    def __init__(self, timeline: Timeline) -> None:
        frequent = np.flatnonzero(timeline.presence.sum(0) >= _FEWEST_DOCUMENTS)
        frequent = frequent[np.argsort(timeline.spelling_ranks[frequent])]
        words = timeline.vocabulary.take(frequent).to_list()
        # Years and serial numbers always come and go, and tell nobody anything.
        kept = [place for place, word in enumerate(words) if not word.isdecimal()]
        self.words = [words[place] for place in kept]
        self.presence = timeline.presence[:, frequent[kept]]
        self.memberships = timeline.memberships[:, :MOST_LABELS]
        self.labelled = timeline.labelled

    def growth(self, eras: Ints) -> Floats:
        """The G statistic of each word's use in the two eras, negative if it fell.

        Use is measured against all the words of an era, so longer documents make nothing rise.
        """
        counts = sums_by(eras, 3, self.presence).toarray()[[EARLY, LATE]].astype(float)
        masses = counts.sum(1, keepdims=True).clip(1)
        expected = (counts.sum(0) * masses / masses.sum()).clip(1e-9)
        sizes = np.bincount(eras, minlength=3)[[EARLY, LATE], None]
        shares, rates = counts / sizes, counts / masses
        rose = (shares[1] >= _LEAST_GROWTH * shares[0]) & (rates[1] > rates[0])
        fell = (shares[0] >= _LEAST_GROWTH * shares[1]) & (rates[0] > rates[1])
        return np.asarray(2 * xlogy(counts, counts / expected).sum(0) * (1 * rose - fell))

    def label_moves(self, eras: Ints) -> Moves:
        """The strength is a z-score, of the swing beyond that of the two labels' own shares."""
        parts = [np.flatnonzero((eras == era) & self.labelled) for era in (EARLY, LATE)]
        held = np.array([self.presence[rows].sum(0) for rows in parts])
        joint = [(self.presence[rows].T @ self.memberships[rows]).tocsr() for rows in parts]
        sizes = np.array([self.memberships[rows].sum(0) for rows in parts], float)
        priors = sizes / np.maximum([[len(rows)] for rows in parts], 1)
        strengths, (old, new) = np.zeros(len(self.words)), np.zeros((2, len(self.words)), int)
        enough = np.flatnonzero((held >= _FEWEST_DOCUMENTS).all(0))
        for terms in np.split(enough, range(_TERMS_AT_ONCE, len(enough), _TERMS_AT_ONCE)):
            counts = np.array([each[terms].toarray() for each in joint], float)
            shares = counts / held[:, terms, None]
            old[terms], new[terms] = (shares - priors[:, None]).argmax(2)
            both, index = np.stack([old[terms], new[terms]]), np.arange(len(terms))
            # These are eras x (old label, new label) x terms.
            inside, own = counts[:, index, both], shares[:, index, both]
            cells = np.stack([inside, sizes[:, both] - inside]) + 0.5
            odds = np.log(cells[0] / cells[1])
            swing = odds[0, 0] - odds[0, 1] - odds[1, 0] + odds[1, 1]
            ends = own[[0, 1], [0, 1]]
            moved = (ends >= _LEAST_SHARE) & (ends - own[[1, 0], [0, 1]] >= _LEAST_MOVE)
            strengths[terms] = moved.all(0) * swing / np.sqrt((1 / cells).sum((0, 1, 2)))
        return Moves(strengths.clip(0), old, new)
