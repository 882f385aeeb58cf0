"""Upgrades the manifest of an older model file to the present format, when the file is opened."""

import math
from typing import Any

from automl_ts.data.roles import migrated_roles


def migrated(manifest: dict[str, Any]) -> dict[str, Any]:
    """Return a manifest of any known format as one of the present format."""
    for old, upgrade in ((1, _from_format_1), (2, _from_format_2)):
        if manifest.get("format") == old:
            manifest = upgrade(manifest)
    return manifest


def _from_format_1(manifest: dict[str, Any]) -> dict[str, Any]:
    """Format 1 knew only classes, and so called the head of a member its classifier."""
    for member in manifest["members"]:
        weights = member.pop("tilt")
        member["decision"] = {"class_weights": weights} if len(set(weights)) > 1 else {}
        member["head"] = member.pop("classifier")
        for pair in member["recipe"]["dict"]:
            pair[0] = "head" if pair[0] == "classifier" else pair[0]
    target = {"classes": manifest.pop("classes")}
    return manifest | {"format": 2, "task": "classification", "target": target, "decision": {}}


def _from_format_2(manifest: dict[str, Any]) -> dict[str, Any]:
    """Format 2 had class weights in the members of format 1, and a log's settings at the top."""
    for number, member in enumerate(manifest["members"]):
        if weights := member.pop("decision").get("class_weights"):
            params = {"offset": [math.log(weight) for weight in weights], "of_classes": True}
            key = member["correction"] = f"correction of member {number}"
            manifest["stages"][key] = {"name": "correction", "params": params, "state": {}}
    manifest["schema"]["roles"] = migrated_roles(manifest["schema"]["roles"])
    log = {"windowing": manifest.pop("windowing", None), "idle_limits": manifest.pop("lulls", [])}
    return manifest | {"format": 3, "sections": {"log": log} if log["windowing"] else {}}
