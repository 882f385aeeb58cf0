"""States, tasks and outcomes travel as bytes, so that only their two ends need the plugins."""

import pickle
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

import cloudpickle

from automl_ts.errors import UserError


def pack(value: object) -> bytes:
    try:
        return bytes(cloudpickle.dumps(value))
    except (TypeError, pickle.PicklingError) as error:
        raise UserError(f"Something cannot be sent between processes: {error}") from error


def pack_outcome(call: Callable[[], object]) -> bytes:
    """What the call returns, or what it raises."""
    try:
        return pack((call(), None))
    except Exception as error:
        return pack((None, error))


def unpacked(outcome: Future[bytes]) -> Future[Any]:
    """A future of the value, or of the error, in a packed outcome."""
    result: Future[Any] = Future()

    def unpack(_: object) -> None:
        try:
            value, error = pickle.loads(outcome.result())
        except Exception as failure:
            value, error = None, failure
        if error is None:
            result.set_result(value)
        else:
            result.set_exception(error)

    outcome.add_done_callback(unpack)
    return result
