"""Optional abilities of a component. To have one, a class only needs to define its methods."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from automl_ts.arrays import Array, Floats, Ints, Mask
from automl_ts.plugin.context import FitContext


@dataclass(frozen=True)
class Origin:
    """The part of the input that one output describes.

    Attributes:
        start, stop: the first position, and the position after the last.
        band: the name of the sub-band, such as "detail 2", if there is one.
        channel: the channel's number, or None if the output does not belong to a single channel.
    """

    start: int
    stop: int
    band: str = ""
    channel: int | None = None


@runtime_checkable
class Locatable(Protocol):
    """A decomposer or extractor that maps its outputs back to the input's axis."""

    def origins(self) -> Sequence[Origin]:
        """Return an origin for each output position of a decomposer, or for each feature."""


@runtime_checkable
class Selective(Protocol):
    """A decomposer that drops some of its coefficients. The report shows those that it keeps."""

    def kept(self) -> Sequence[Origin]:
        """Return the origin of each kept coefficient, with its channel."""


@runtime_checkable
class Linear(Protocol):
    """A head whose scores may be weighted sums of its features. The report draws the weights."""

    def coefficients(self) -> Floats | None:
        """Return the (features, classes or 1) weights, or None if this fit is not linear."""


@runtime_checkable
class Traceable(Protocol):
    """An extractor that memorises cases, and can say which features came from which case."""

    def features_without(self, cases: Ints) -> Mask:
        """Return a mask of the features that do not depend on these training rows."""


@runtime_checkable
class SelfScaling(Protocol):
    """An extractor that standardises its own features, although its spec says `fit_once`."""

    def rescaled(self, features: Floats, trained: int) -> tuple[Any, Floats]:
        """Return a copy that is scaled by the first `trained` rows alone, and its features.

        `features` is the output of `transform`, and may be overwritten.
        """


@runtime_checkable
class GramClassifier(Protocol):
    """A classifier that uses features only through their inner products.

    The engine computes those once for each branch, and shares them between recipes.
    """

    def predict_proba_from_gram(
        self, gram: Floats, y: Ints, held_out: int, context: FitContext
    ) -> Floats:
        """Fit on all but the last `held_out` cases, and return the probabilities of those.

        `gram` is `X @ X.T` for all of the cases, and `y` holds the training cases' labels.
        """


@runtime_checkable
class GramRegressor(Protocol):
    """A regressor that uses features only through their inner products."""

    def predict_from_gram(
        self, gram: Floats, y: Floats, held_out: int, context: FitContext
    ) -> Floats:
        """Fit on all but the last `held_out` cases, and return the predictions for those.

        `gram` is `X @ X.T` for all of the cases, and `y` holds the training cases' targets.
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
        """Return a new torch module from series to series.

        If it has a method `penalty()`, the tensor or the dict of tensors from that joins the loss.
        """

    def adopt_module(self, module: Any) -> None:
        """Become fitted, with the weights of the trained module."""


@runtime_checkable
class JointNetwork(Protocol):
    """A classifier or regressor that can train the decomposer in front of it."""

    def fit_jointly(
        self, decomposer: JointDecomposer, X: Floats, y: Array, context: FitContext
    ) -> None:
        """Fit the decomposer and the network, which then predicts from the decomposer's output."""


JointClassifier = JointNetwork
