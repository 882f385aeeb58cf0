"""A fitted estimator, to and from its record in the manifest."""

import copy
import inspect
from functools import cached_property
from typing import Any

from automl_ts.model.archive import Damaged
from automl_ts.model.manifest import StageRecord
from automl_ts.model.values import Decoder, Encoder
from automl_ts.pipeline.fitted import Stage
from automl_ts.plugin import Params


def record_stage(stage: Stage, encoder: Encoder, *, built_in: bool) -> StageRecord:
    """A built-in keeps its fitted state in public attributes; a plugin may keep it in any."""
    estimator, kind = stage.estimator, type(stage.estimator)
    names = inspect.signature(kind).parameters
    params = {name: value for name, value in vars(estimator).items() if name in names}
    state = {
        name: value
        for name, value in vars(estimator).items()
        if name not in names
        and not isinstance(inspect.getattr_static(kind, name, None), cached_property)
        and (not built_in or (name.endswith("_") and not name.startswith("_")))
    }
    objects: list[Any] = []
    # A function or a class is code, so it comes from the spec again.
    params = {k: encoder.encode(v, objects) for k, v in params.items() if not callable(v)}
    state = {name: encoder.encode(value, objects) for name, value in state.items()}
    entry = None
    if objects:
        from automl_ts.model.objects import dump_objects

        entry = f"objects/{len(encoder.entries)}.skops"
        encoder.entries[entry] = dump_objects(objects)
    return StageRecord(name=stage.name, params=params, state=state, objects=entry)


def restore_stage(record: StageRecord, decoder: Decoder, kind: type, defaults: Params) -> Any:
    """An instance of `kind`. `defaults` supplies the parameters that the record lacks."""
    objects: list[Any] = []
    if record.objects:
        from automl_ts.model.objects import load_objects

        objects = load_objects(decoder.archive.read(record.objects))
    params = {name: decoder.decode(value, objects) for name, value in record.params.items()}
    estimator = kind(**{**copy.deepcopy(dict(defaults)), **params})
    for name, value in record.state.items():
        if not _may_restore(kind, name):
            raise Damaged(f"it would overwrite {name!r} of {record.name}, which is not data")
        vars(estimator)[name] = decoder.decode(value, objects)
    return estimator


def _may_restore(kind: type, name: str) -> bool:
    inherited = inspect.getattr_static(kind, name, None)
    return not (name.startswith("__") or callable(inherited) or hasattr(inherited, "__get__"))
