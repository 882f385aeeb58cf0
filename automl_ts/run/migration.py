"""Translates what older run folders hold into today's format, as each file is read.

The files themselves stay as they are, until the run writes them again.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from automl_ts.arrays import Array, Floats
from automl_ts.data import Dataset
from automl_ts.data.roles import migrated_roles
from automl_ts.plugin.splits import merge_groups
from automl_ts.run.identity import declared_groups
from automl_ts.validation import Decision, Splits
from automl_ts.validation.splits import cognition_splits

FORMAT = 3
_BOUND = {
    "twins": "near twins",
    "runs": "runs of similar neighbours",
    "overlap": "windows that overlap",
}
_FINDINGS = {
    "blocks": "One recording or run holds most of a class, so it was cut into blocks to be scored.",
    "halves": "The cases form tight clusters. If each is one sample, the estimate is too high.",
    "unchecked": "This run keeps the shuffled folds that it began with, which overrate ordered "
    "data and undeclared replicates. A fit into a new folder guards against both.",
}


def migrate_state(stored: dict[str, Any]) -> dict[str, Any]:
    """Return the contents of run.json. Formats 1 and 2 trained on every case and channel."""
    return stored if stored["format"] >= 3 else stored | {"may_screen": False}


def migrate_folds(stored: Mapping[str, Array]) -> Mapping[str, Any]:
    """Return the arrays of folds.npz. Format 1 kept one fold number for each case."""
    if "bound" in stored:
        return stored
    if "of_case" not in stored:  # Format 2 kept a word for each finding, and not a sentence.
        bound = [_BOUND[word] for word in stored["findings"] if word in _BOUND]
        findings = [f"Validation keeps undeclared {words} together." for words in bound]
        findings += [_FINDINGS[word] for word in stored["findings"] if word in _FINDINGS]
        return {**stored, "findings": findings, "bound": bound}
    reason, cases = "These are the splits that the run began with.", len(stored["groups"])
    splits = Splits.of_numbers(stored["of_case"], stored["kind"].item(), reason)
    splits = cognition_splits(*splits.folds) if splits.is_cognition else splits
    return {
        "groups": stored["groups"],
        "jumps": np.zeros(cases),
        "findings": [_FINDINGS["unchecked"]],
        "bound": [],
        "sides": [[np.isin(np.arange(cases), rows) for rows in fold] for fold in splits.folds],
        "fitted": splits.fitted,
        "scheme": splits.scheme,
        "reason": splits.reason,
    }


def migrate_outputs(outputs: Floats, folds: Mapping[str, Array] | None) -> Floats:
    """Return a trial's held-out outputs.

    Format 2 stacked those of perturbed cases behind them. Format 1, for which `folds` is given, had
    applied class weights.
    """
    outputs = outputs[0] if outputs.ndim == 3 else outputs
    weights = (folds or {}).get("tilt", np.ones(1))
    return Decision(tuple((1 / weights).tolist()))(outputs) if np.ptp(weights) else outputs


def migrate_windows(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Return the contents of windows.json, whose description of the log has gained fields."""
    facts = {"target_ranges": {}, **stored["facts"]}
    return {**stored, "facts": {**facts, "roles": migrated_roles(facts["roles"])}}


def migrate_identity(
    stored: Mapping[str, Any], identity: Mapping[str, Any], then: Dataset, now: Dataset
) -> dict[str, Any]:
    """Return the identity of a run of format 1, which named neither its groups nor its folds.

    The groups count as the same if today's reading only joins some of those that the run had.
    """
    if len(then) != len(now):
        return dict(stored)
    columns = [(data.roles.group or "").split(",")[0] for data in (then, now)]
    groups = declared_groups(now)
    is_joined = np.array_equal(merge_groups(declared_groups(then), groups), groups)
    return dict(stored) | {
        "groups": identity["groups"] if is_joined and columns[0] == columns[1] else None,
        "folds": identity["folds"] if stored["validation"] == "cognition" else "default",
    }
