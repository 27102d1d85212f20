"""Several scorers of one method as one: a weighted mean of their scores."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from chronotext._base.arrays import Floats
from chronotext._base.state import State, check, stored_array
from chronotext._corpus.labels import Labels
from chronotext._methods.method import Method, Scorer, Terms
from chronotext._text.documents import Documents

# A member all but abstains on a label that it never saw, so old ones cannot outvote a new label.
_ABSTAINING = 1e-3


@dataclass(frozen=True, eq=False)
class Blend(Scorer):
    members: list[Scorer]
    shares: Floats  # members x labels

    @classmethod
    def of(cls, members: Sequence[tuple[Scorer, Labels]], shares: Iterable[float]) -> "Blend":
        """Each member comes with the labels that it was fitted on."""
        says = [np.where(labels.counts() > 0, 1, _ABSTAINING) for _, labels in members]
        by_label = np.array([say * share for say, share in zip(says, shares, strict=True)])
        return cls([scorer for scorer, _ in members], by_label.astype(np.float32))

    def scores(self, documents: Documents) -> Floats:
        totals, said = np.zeros((2, len(documents), self.shares.shape[1]), np.float32)
        for member, shares in zip(self.members, self.shares, strict=True):
            scores = member.scores(documents)
            known = ~np.isnan(scores[:, 0])
            totals[known] += scores[known] * shares
            said[known] += shares
        return totals / np.where(said > 0, said, np.float32(np.nan))

    def compact(self) -> "Blend":
        return Blend([member.compact() for member in self.members], self.shares)

    def state(self) -> State:
        return {"members": [member.state() for member in self.members], "shares": self.shares}

    @classmethod
    def from_state(cls, state: State, method: Method, label_count: int) -> "Blend":
        members = [method.restore(member, label_count) for member in state["members"]]
        shares = stored_array(state, "shares", np.float32, len(members), label_count)
        check(members and ((shares > 0) & (shares <= 1)).all(), "shares")
        return cls(members, shares)

    def explain(self, documents: Documents, labels: Labels, count: int) -> list[Terms]:
        found = [member.explain(documents, labels, 2 * count) for member in self.members]
        return [merged(terms, self.shares.max(1), count) for terms in zip(*found, strict=True)]

    def top_terms(self, label: int, count: int) -> Terms:
        found = [member.top_terms(label, 4 * count) for member in self.members]
        return merged(found, self.shares[:, label], count)


def merged(lists: Iterable[Terms], shares: Iterable[float], count: int) -> Terms:
    """The strongest terms, by their weights in each list times its share."""
    totals: dict[str, float] = defaultdict(float)
    for terms, share in zip(lists, shares, strict=True):
        for term, weight in terms:
            totals[term] += float(share) * weight
    return sorted(totals.items(), key=lambda pair: -pair[1])[:count]
