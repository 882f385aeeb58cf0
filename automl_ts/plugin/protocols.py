"""Optional abilities of a component. It has one by having the methods: nothing is inherited."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from automl_ts.arrays import Array, Floats, Ints, Mask
from automl_ts.plugin.context import FitContext


@dataclass(frozen=True)
class Origin:
    """The positions `start` to `stop` (exclusive) of the input, which one output describes."""

    start: int
    stop: int
    band: str = ""
    channel: int | None = None


@runtime_checkable
class Locatable(Protocol):
    """A decomposer or extractor that maps its outputs back to the input's axis."""

    def origins(self) -> Sequence[Origin]:
        """One origin per output position (a decomposer) or per feature (an extractor)."""


@runtime_checkable
class Selective(Protocol):
    """A decomposer that drops some of its coefficients. The report shows the others."""

    def kept(self) -> Sequence[Origin]:
        """The origins of those that it keeps, each with its channel."""


@runtime_checkable
class Linear(Protocol):
    """A head whose scores may be weighted sums of its features. The report draws the weights."""

    def coefficients(self) -> Floats | None:
        """(features, classes or 1); None if it is not linear as it was fitted."""


@runtime_checkable
class Traceable(Protocol):
    """An extractor that memorises cases, but knows which, so that its spec can say `fit_once`."""

    def features_without(self, cases: Ints) -> Mask:
        """The features that owe nothing to these rows of the training data, or to their labels."""


@runtime_checkable
class SelfScaling(Protocol):
    """An extractor that standardises its own features, although its spec says `fit_once`."""

    def rescaled(self, features: Floats, trained: int) -> tuple[Any, Floats]:
        """Return a copy that is scaled by the first `trained` rows alone, and its features.

        `features` is the output of `transform`, and may be overwritten.
        """


@runtime_checkable
class GramClassifier(Protocol):
    """A classifier that sees features only through their inner products.

    The engine computes those once per branch, and slices them for every fold and recipe.
    """

    def predict_proba_from_gram(
        self, gram: Floats, y: Ints, held_out: int, context: FitContext
    ) -> Floats:
        """What `fit` on all but the last `held_out` cases, then `predict_proba` on those, gives.

        `gram` is `X @ X.T` for all of the cases, and `y` has the training cases' labels.
        """


@runtime_checkable
class GramRegressor(Protocol):
    """A regressor that sees features only through their inner products."""

    def predict_from_gram(
        self, gram: Floats, y: Floats, held_out: int, context: FitContext
    ) -> Floats:
        """What `fit` on all but the last `held_out` cases, then `predict` on those, gives.

        `gram` is `X @ X.T` for all of the cases, and `y` has the training cases' targets.
        """


@runtime_checkable
class Relearning(Protocol):
    """A classifier or regressor that can be fitted again on more cases than memory holds."""

    def relearn(self, batches: Iterable[tuple[Floats, Array]], first_cases: int) -> int:
        """Fit again on these batches of features and targets, and keep what `fit` has tuned.

        `first_cases` is the number of cases that `fit` had. Return the number learnt from now, or
        0, without changing anything, if these parameters do not allow it.
        """


@runtime_checkable
class JointDecomposer(Protocol):
    """A decomposer that can be trained as the first layers of a network."""

    def build_module(self, channels: int, length: int) -> Any:
        """A new torch module from series to series. Its `penalty()`, if any, joins the loss."""

    def adopt_module(self, module: Any) -> None:
        """Become fitted, with the weights of the trained module."""


@runtime_checkable
class JointNetwork(Protocol):
    """A classifier or regressor that can train the decomposer in front of it."""

    def fit_jointly(
        self, decomposer: JointDecomposer, X: Floats, y: Array, context: FitContext
    ) -> None:
        """Fit both, so that it predicts from `decomposer.transform(X)`."""


JointClassifier = JointNetwork
