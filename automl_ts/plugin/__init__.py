"""What a plugin needs in order to declare its components and file formats.

Importing this loads no numerical library. The components themselves may also use
`automl_ts.plugin.bases`, `automl_ts.plugin.context` and `automl_ts.plugin.protocols`.
"""

from automl_ts.plugin.dimensions import Choice, Dimension, Float, Int
from automl_ts.plugin.hooks import hookimpl
from automl_ts.plugin.readers import Measurement, Reader, Request
from automl_ts.plugin.spec import KINDS, Effort, Kind, Method, Params, Shape, Spec

__all__ = [
    "KINDS",
    "Choice",
    "Dimension",
    "Effort",
    "Float",
    "Int",
    "Kind",
    "Measurement",
    "Method",
    "Params",
    "Reader",
    "Request",
    "Shape",
    "Spec",
    "hookimpl",
]
