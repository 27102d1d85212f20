"""`plain`: a linear SVM that gives every document the same say, whatever its age."""

from dataclasses import dataclass

from chronotext._learners.svm import Layers, Svm
from chronotext._methods.examples import Examples
from chronotext._methods.linear import LinearMethod, LinearScorer
from chronotext._methods.method import Context
from chronotext._methods.settings import require_positive
from chronotext._text.features import FeatureSpace


@dataclass(frozen=True)
class Plain(LinearMethod):
    c: float = 0.6
    epochs: int = 6

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(self, "c", "epochs")

    def fit(self, examples: Examples, context: Context) -> LinearScorer:
        space = FeatureSpace.fit(self.features, examples.documents)
        matrix = space.transform(examples.documents)
        svm = Svm(self.c, self.epochs, context.seed)
        return LinearScorer(
            space, svm.fit(matrix, examples.targets, examples.weights, self.layers_of(examples))
        )

    def layers_of(self, examples: Examples) -> Layers | None:
        return None
