"""Brings the manifest of an older file up to today's format."""

from typing import Any


def migrated(manifest: dict[str, Any]) -> dict[str, Any]:
    return _from_format_1(manifest) if manifest.get("format") == 1 else manifest


def _from_format_1(manifest: dict[str, Any]) -> dict[str, Any]:
    """It knew only classes, and weighed them in each member, before the blend."""
    for member in manifest["members"]:
        weights = member.pop("tilt")
        member["decision"] = {"class_weights": weights} if len(set(weights)) > 1 else {}
        member["head"] = member.pop("classifier")
    target = {"classes": manifest.pop("classes")}
    return manifest | {"format": 2, "task": "classification", "target": target, "decision": {}}
