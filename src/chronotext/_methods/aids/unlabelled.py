"""`--unlabelled`: terms that training never saw, learned from newer documents without labels.

The first proposal of D'hondt et al. (2014), section 8. The trained model labels the new documents
whose known words leave it least in doubt. A second model learns from those, unseen terms and all,
and the two are blended.
"""

from dataclasses import dataclass, replace

import numpy as np

from chronotext._base.arrays import Floats, Ints
from chronotext._base.errors import ChronotextError
from chronotext._base.state import State
from chronotext._corpus.days import NO_DAY
from chronotext._corpus.labels import Labels
from chronotext._execution.progress import note
from chronotext._methods.blend import Blend
from chronotext._methods.examples import Examples
from chronotext._methods.method import Context, Method, Scorer
from chronotext._methods.settings import require
from chronotext._methods.trials import Trials
from chronotext._methods.wrapper import Wrapper
from chronotext._text.documents import Documents
from chronotext._validation.decision import Rule, recent_prior
from chronotext._validation.folds import FEWEST_TO_TRAIN

_SCORES_AT_ONCE = 4_000_000


@dataclass(frozen=True)
class WithUnlabelled(Wrapper):
    trusted: float = 0.4  # the share of each label's new documents that is learned from
    share: float = 0.4  # of the second model in the blend

    def __post_init__(self) -> None:
        require(0 < self.trusted <= 1, self, "trusted", "a share above 0, up to 1")
        require(0 < self.share < 1, self, "share", "a share between 0 and 1")

    def check(self, examples: Examples, context: Context) -> None:
        if context.unlabelled is None:
            raise ChronotextError("--method: unlabelled needs documents. Use --unlabelled FILE.")
        super().check(examples, context)

    def choose(self, trials: Trials) -> Method:
        learning = self.with_chosen_base(trials)
        chosen = trials.best([learning.base, learning])
        note(
            "--unlabelled is used: the back-test, which read its test texts without their labels, "
            "shows a gain."
            if chosen is learning
            else "--unlabelled is not used: the back-test shows no clear gain."
        )
        return chosen

    def fit(self, examples: Examples, context: Context) -> Blend:
        first = self.base.fit(examples, context)
        members = [(first, examples.labels)]
        if context.unlabelled is not None:
            guessed = self._guess(first, examples, _in_order(context.unlabelled))
            if len(guessed) >= FEWEST_TO_TRAIN:
                members.append((self.base.fit(guessed, context), guessed.labels))
        return Blend.of(members, [1 - self.share, self.share][: len(members)])

    def restore(self, state: State, label_count: int) -> Blend:
        return Blend.from_state(state, self.base, label_count)

    def _guess(self, scorer: Scorer, examples: Examples, new: Documents) -> Examples:
        """Each label gives its surest documents, so that the large ones do not take over."""
        names, prior = examples.labels.names, recent_prior(examples.labels, examples.days)
        rule, batches = self.rules(examples.labels)[0], new.batches(_SCORES_AT_ONCE // len(names))
        judged = [_judge(scorer.scores(batch), rule, prior, names) for batch in batches]
        guesses, bests, leads = zip(*judged, strict=True)
        best, lead = np.concatenate(bests), np.concatenate(leads)
        kept = np.zeros(len(new), np.bool_)
        for label in np.unique(best):
            rows = np.flatnonzero((best == label) & ~np.isnan(lead))
            surest = rows[np.argsort(-lead[rows], kind="stable")]
            kept[surest[: round(self.trusted * len(rows))]] = True
        labels = replace(Labels.concatenate(guesses), multi_label=examples.labels.multi_label)
        return Examples(new, labels).take(kept)


def _judge(
    scores: Floats, rule: Rule, prior: Floats, names: tuple[str, ...]
) -> tuple[Labels, Ints, Floats]:
    """The labels, the best one, and its lead on the next; or its score, where several apply."""
    ranked = np.sort(scores, axis=1)
    rivalled = rule.most == 1 and len(names) > 1
    lead = ranked[:, -1] - ranked[:, -2] if rivalled else ranked[:, -1]
    return rule.decide(scores, prior, names), scores.argmax(1), lead


def _in_order(documents: Documents) -> Documents:
    """As `Examples` must be: oldest first, all dated or none, and in no order of a file's."""
    dated = documents.days != NO_DAY
    if dated.any() and not dated.all():
        documents = Documents.of(documents.texts)
    return documents.take(np.lexsort((documents.texts.rank("dense").to_numpy(), documents.days)))
