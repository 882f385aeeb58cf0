"""Files and arrays become a Dataset or a Stream; a Schema checks new data against training's.

    sources ─▶ tables ─▶ infer ─▶ Roles ─▶ extract ─▶ Dataset | Stream
                           replay ─┘ (a model's, for new data)

`steps` joins those stages. Only tables need pandas and pyarrow, so it is imported when one is read.
"""

from automl_ts.data.combine import concatenate
from automl_ts.data.csv_output import csv_text, for_excel
from automl_ts.data.dataset import Dataset
from automl_ts.data.description import Description, describe
from automl_ts.data.objects import as_dataset
from automl_ts.data.reading import read
from automl_ts.data.roles import Roles
from automl_ts.data.schema import Schema, read_further
from automl_ts.data.storage import load_dataset, save_dataset
from automl_ts.data.stream import Stream
from automl_ts.data.targets import require_labels
from automl_ts.data.wording import ReadingWarning

__all__ = [
    "Dataset",
    "Description",
    "ReadingWarning",
    "Roles",
    "Schema",
    "Stream",
    "as_dataset",
    "concatenate",
    "csv_text",
    "describe",
    "for_excel",
    "load_dataset",
    "read",
    "read_further",
    "require_labels",
    "save_dataset",
]
