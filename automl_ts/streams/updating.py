"""Adapts a model of logs to a new wearer or mounting, from a short labelled log."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from automl_ts.arrays import Floats
from automl_ts.data import Dataset, Stream
from automl_ts.errors import notify
from automl_ts.model.model import Model
from automl_ts.model.novelty import fingerprints
from automl_ts.model.update import MOST_CASES, Update
from automl_ts.pipeline.motion import axis_swaps, three_axis_sensors, turned
from automl_ts.streams.answers import Slider, row_names
from automl_ts.streams.model import LogModel
from automl_ts.streams.sample import WINDOWS_PER_LENGTH, labelled_windows
from automl_ts.streams.splits import labelled_hashes

_WINDOWS_TO_TRY_TURNS = 24
# A turn is sought only if the outputs' mean squared error exceeds this, and kept if it halves it.
_POOR_LOSS = 0.4
# Where the labelled windows cannot tell two turns apart, this favours the smaller.
_TURN_PENALTY = 0.005
_FINE_TURNS = (30, 15)


def update_from_log(
    model: LogModel, log: Stream, adapt: Callable[[Model, Dataset], Update]
) -> Update:
    """Return the model adapted to a labelled log.

    A turned sensor is first turned back, which also mends the classes that the new log lacks.

    Args:
        model: the model to start from, which is not changed.
        log: the new log. Its unlabelled rows only fill the windows of the labelled ones.
        adapt: the function that adapts a model to labelled cases.
    """
    windowing, timeline = model.log.windowing, Slider(model, model.log, None).timeline_of(log)
    rows = log.labelled()[0]
    rows = rows[:: max(windowing.window // WINDOWS_PER_LENGTH, len(rows) // MOST_CASES + 1)]
    cases = replace(
        labelled_windows(log, timeline, windowing, rows),
        ids=np.array(row_names(log, rows)),
        # Windows that lie close together are left out together.
        groups=(timeline.places[rows] // windowing.window).astype(int),
    )
    section, turn = model.log, _best_turn(model, cases)
    if turn is None:
        update = adapt(model, cases)
    else:
        notify("The sensor seems to be turned. The updated model is only for this mounting.")
        section = section.model_copy(update={"rotation": tuple(map(tuple, turn.tolist()))})
        update = adapt(model, replace(cases, values=turned(cases.values, cases.channels, turn)))
        y = model.task.encode(np.asarray(cases.labels))
        before = update.metric.score(model.outputs(cases), y, np.ones(len(y)))
        update = replace(update, new=(before, update.new[1]), old=None)
    values = section.turned_back(log).values
    tilts = tuple(limit.recentred(values) for limit in section.tilt_limits)
    swaps = tuple(limit.recentred(values) for limit in section.swap_limits)
    known = fingerprints(np.r_[model.fingerprints, labelled_hashes(log)])
    section = section.model_copy(update={"tilt_limits": tilts, "swap_limits": swaps})
    return replace(update, model=LogModel.of(replace(update.model, fingerprints=known), section))


def _best_turn(model: Model, cases: Dataset) -> Floats | None:
    """Return the matrix under which the model best fits these cases, if it fits far better so.

    Every swap and flip of the axes is tried, and the best of them is then turned in finer steps.
    """
    from scipy.spatial.transform import Rotation

    is_known = not model.task.has_classes or np.isin(np.asarray(cases.labels), model.classes).all()
    if not (three_axis_sensors(cases.channels) and is_known):
        return None
    some = cases.take(slice(None, None, 1 + len(cases) // _WINDOWS_TO_TRY_TURNS))
    targets = model.task.targets(model.task.encode(np.asarray(some.labels)))

    def loss(matrix: Floats) -> float:
        outputs = model.blend(replace(some, values=turned(some.values, some.channels, matrix)))
        error = np.square(outputs - targets).sum(axis=1).mean()
        return float(error + _TURN_PENALTY * (3 - matrix.trace()))

    if (unturned := loss(np.eye(3))) < _POOR_LOSS:
        return None
    best = min(axis_swaps(), key=loss)
    for degrees in _FINE_TURNS:
        nudges = Rotation.from_rotvec(degrees * np.r_[np.eye(3), -np.eye(3)], degrees=True)
        best = min([best, *(nudges.as_matrix() @ best)], key=loss)
    return best if loss(best) < unturned / 2 else None
