"""The cores and memory that this machine, or its container, really has."""

from pathlib import Path

import joblib
import psutil

_CONTAINER_LIMITS = (
    Path("/sys/fs/cgroup/memory.max"),
    Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"),
)


def cores() -> int:
    return int(joblib.cpu_count())


def memory() -> int:
    """The bytes that workers may use in all, leaving a fifth for this process and others.

    What is free just now does not count, since a run must be repeatable.
    """
    texts = [path.read_text().strip() for path in _CONTAINER_LIMITS if path.exists()]
    limits = [int(text) for text in texts if text.isdigit()]
    return int(0.8 * min([psutil.virtual_memory().total, *limits]))
