"""Proposes the roles of a source, or raises `Rivals` where it has more than one likely reading.

    folders: which files are signal ─▶ layouts: where the cases lie ─▶ targets: what to predict

`layouts` finds a table's columns with `keys`, `clocks` and `signals`. `targets` looks in the paths
with `names`, and in separate tables with `joins`. None of them settles a doubt: each raises the
rival readings, and `read` tries them and asks among those that load.

`adapting` fits a model's stored roles to a new file. Only tables need pandas and pyarrow, so these
modules are imported when they are needed.
"""

from dataclasses import replace

from automl_ts.data.formats import Parsed
from automl_ts.data.labels import as_number, implied_task
from automl_ts.data.roles import Options, Roles, listed_names
from automl_ts.data.source import Source
from automl_ts.errors import UserError, unknown

# Any of these makes a file of numbers a table, even if it looks like the UCR format.
_TABLE_OPTIONS = (
    *("label", "id", "time", "group", "channels", "ignore", "labels", "layout", "sheet"),
    *("header", "names", "covariates", "decimal"),
)


def propose(source: Source, options: Options) -> Roles:
    """Return the roles that the options state, completed by the reading that stands out."""
    unwanted = [
        name for name in listed_names(options.ignore) if not (source.is_folder and "*" in name)
    ]
    roles = replace(
        options.as_roles(),
        signal=tuple(listed_names(options.channel_names)),
        ignored=tuple(unwanted),
    )
    tables: list[str] = []
    if source.is_folder:
        from automl_ts.data.propose.folders import sort_folder

        roles, tables = sort_folder(source, roles, options)
    else:
        options.refuse("a single file or a DataFrame", "files", "sensors")
    if not (tables or options.used(*_TABLE_OPTIONS)) and source.is_ucr(roles):
        roles = replace(roles, layout="archive")
    opened = source.open(roles)
    if isinstance(opened, Parsed):
        roles = _for_arrays(opened, roles, options)
        if opened.is_bare and not (tables or options.used(*_TABLE_OPTIONS)):
            return roles
    from automl_ts.data.propose.targets import propose_cases

    return propose_cases(source, opened, roles, options, tables)


def _for_arrays(parsed: Parsed, roles: Roles, options: Options) -> Roles:
    """Check the options against a format that says where its values are."""
    dataset = parsed.dataset
    options.refuse("this format", "header", "time", "decimal", "date_format")
    if dataset.roles.layout == "archive":
        options.refuse("this format", "sheet", "layout", "channels")
    if options.ranges and not dataset.roles.spectral:
        raise UserError("A range in --channels selects part of a spectrum, and this is none.")
    for name in set(roles.signal) - set(dataset.channels):
        raise unknown("channel", name, dataset.channels)
    layout = "stream" if options.layout == "stream" else dataset.roles.layout
    roles = replace(roles, layout=layout, id=options.id, spectral=dataset.roles.spectral)
    if dataset.labels is None or options.task or options.used("label", "labels", "names"):
        return roles
    classes = [name for name in dataset.classes.tolist() if name]
    numbers = [number for name in classes if (number := as_number(name)) is not None]
    # The archives have sets with one case in each of many numbered classes.
    numbered = layout == "archive" and all(number.is_integer() for number in numbers)
    is_open = dataset.task != "regression" and len(numbers) == len(classes) and not numbered
    return replace(roles, task=implied_task(numbers, len(dataset)) if is_open else dataset.task)
