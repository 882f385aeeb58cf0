"""Reads files, folders and arrays as a Dataset or a Stream, and checks new data for a model.

    source ──propose──▶ Roles ──load──▶ Dataset | Stream
               │          ▲
           a Question   roles.toml, or a model's Schema

`propose` guesses, and asks where it is unsure. `load` only follows the roles.
"""

from automl_ts.data.dataset import Dataset, Stream, concatenate, load_dataset, save_dataset
from automl_ts.data.description import Description, describe
from automl_ts.data.labels import require_labels
from automl_ts.data.questions import Question
from automl_ts.data.reading import as_dataset, load, read
from automl_ts.data.roles import Roles
from automl_ts.data.schema import Schema, read_further
from automl_ts.data.wording import ReadingWarning, csv_text, for_excel

__all__ = [
    "Dataset",
    "Description",
    "Question",
    "ReadingWarning",
    "Roles",
    "Schema",
    "Stream",
    "as_dataset",
    "concatenate",
    "csv_text",
    "describe",
    "for_excel",
    "load",
    "load_dataset",
    "read",
    "read_further",
    "require_labels",
    "save_dataset",
]
