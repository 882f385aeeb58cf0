"""Views of motion sensors, such as accelerometers, that carry over to new wearers and mountings."""

from typing import Annotated, Any

import numpy as np
from scipy.ndimage import uniform_filter1d

from automl_ts.arrays import Array, Floats
from automl_ts.plugin.bases import SeriesTransformer
from automl_ts.plugin.context import FitContext
from automl_ts.plugin.parameters import at_least
from automl_ts.plugin.portable import Expression, concatenate


class _Standardised(SeriesTransformer):
    """A view whose channels are standardised, since they differ greatly in size."""

    def view(self, X: Floats) -> Floats:
        """Return the view of (cases, channels, time), before it is standardised."""
        raise NotImplementedError

    def learn(self, X: Floats, y: Array | None, context: FitContext) -> None:
        view = self.view(X)
        self.mean_, spread = view.mean(axis=(0, 2))[:, None], view.std(axis=(0, 2))[:, None]
        self.spread_ = np.where(spread > 1e-6 * np.abs(X).mean(), spread, 1)

    def apply(self, X: Floats) -> Floats:
        return np.asarray((self.view(X) - self.mean_) / self.spread_)


class Gravity(_Standardised):
    """Splits each channel into its moving average and the rest, which doubles the channels.

    In an accelerometer the slow part is gravity, which gives the posture, and the rest is motion.

    Args:
        points: the length of the moving average. About a second suits human motion.

    >>> Gravity(points=3).fit_transform([[[0, 3, 0, 3]], [[9, 9, 9, 9]]]).shape
    (2, 2, 4)
    """

    def __init__(self, points: Annotated[int, at_least(2)] = 51) -> None:
        self.points = points

    def view(self, X: Floats) -> Floats:
        slow = uniform_filter1d(X, min(self.points, X.shape[2]))
        return np.concatenate([slow, X - slow], axis=1)

    def portable(self, x: Expression) -> Any:
        channels, length = self.shape_
        slow = x @ self.view(np.eye(length)[:, None])[:, 0]
        both = concatenate([slow.reshape(-1), (x - slow).reshape(-1)])
        return (both.reshape(2 * channels, length) - self.mean_) / self.spread_


class Magnitude(_Standardised):
    """Replaces the three axes of each sensor by three series that no turning of it can change.

    They are the vector's length, its part along gravity, and the length of its part across
    gravity. Gravity's direction is that of the case's mean. A sensor that does not feel gravity,
    such as a gyroscope, takes it from the nearest one that does. Other channels pass through.

    The axes must keep their zero and share a scale, as they do after `prepare(normalise=none)`.
    If the channels' names show no sensors, each three channels in turn are taken as one.

    Attributes:
        sensors_: (sensors, 3): the channel numbers of each sensor.
        references_: for each sensor, the number of the sensor that gives it gravity's direction.

    >>> X = np.random.default_rng(0).normal(1, 0.1, size=(5, 3, 20))
    >>> view = Magnitude().fit(X)
    >>> np.allclose(view.transform(X), view.transform(X[:, [2, 0, 1]]), atol=1e-3)
    True
    """

    def learn(self, X: Floats, y: Array | None, context: FitContext) -> None:
        named = [axes for axes in context.sensors if max(axes) < X.shape[1]]
        self.sensors_ = np.array(named or np.arange(X.shape[1] // 3 * 3), int).reshape(-1, 3)
        vectors, numbers = X[:, self.sensors_], np.arange(len(self.sensors_))
        levels = np.square(vectors.mean(axis=3)).sum(axis=(0, 2))
        lacks_gravity = levels < vectors.var(axis=3).sum(axis=(0, 2))
        distances = np.abs(numbers[:, None] - numbers) + len(numbers) * lacks_gravity
        self.references_ = distances.argmin(axis=1) if len(numbers) else numbers
        super().learn(X, y, context)

    def view(self, X: Floats) -> Floats:
        vectors, view = X[:, self.sensors_], X.copy()
        down = vectors.mean(axis=3, keepdims=True)[:, self.references_]
        down /= np.linalg.norm(down, axis=2, keepdims=True).clip(1e-12)
        along = (vectors * down).sum(axis=2, keepdims=True)
        length, across = (
            np.linalg.norm(part, axis=2, keepdims=True)
            for part in (vectors, vectors - along * down)
        )
        view[:, self.sensors_] = np.concatenate([length, along, across], axis=2)
        return view
