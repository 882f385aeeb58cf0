"""Brings the manifest of an older file up to today's format."""

from typing import Any


def migrated(manifest: dict[str, Any]) -> dict[str, Any]:
    for old, upgrade in ((1, _from_format_1), (2, _from_format_2)):
        if manifest.get("format") == old:
            manifest = upgrade(manifest)
    return manifest


def _from_format_2(manifest: dict[str, Any]) -> dict[str, Any]:
    """Format 2 kept the settings of a model of logs at the top level."""
    log = {"windowing": manifest.pop("windowing", None), "idle_limits": manifest.pop("lulls", [])}
    return manifest | {"format": 3, "sections": {"log": log} if log["windowing"] else {}}


def _from_format_1(manifest: dict[str, Any]) -> dict[str, Any]:
    """It knew only classes, and weighed them in each member, before the blend."""
    for member in manifest["members"]:
        weights = member.pop("tilt")
        member["decision"] = {"class_weights": weights} if len(set(weights)) > 1 else {}
        member["head"] = member.pop("classifier")
    target = {"classes": manifest.pop("classes")}
    return manifest | {"format": 2, "task": "classification", "target": target, "decision": {}}
