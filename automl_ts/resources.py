"""The cores and memory that this machine, its container or its Slurm job really has."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import joblib
import psutil

_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def cores(jobs: int | None = None) -> int:
    """Return the cores that `jobs` asks for. As in scikit-learn, -1 is all and -2 all but one."""
    if jobs and jobs > 0:
        return jobs
    limits = filter(None, [joblib.cpu_count(), _slurm_cores(), *_cgroup_cores()])
    return max(1, int(min(limits)) + 1 + (jobs or -1))


def memory() -> int:
    """Return the bytes that all workers may use together. A fifth is left for other processes.

    What is free just now does not count, since a run must be repeatable.
    """
    limits = [
        psutil.virtual_memory().total,
        2**20 * _slurm("MEM_PER_NODE"),
        2**20 * _slurm("MEM_PER_CPU") * _slurm_cores(),
        *(
            limit
            for folder in _cgroups("memory")
            for name in ("memory.max", "memory.high", "memory.limit_in_bytes")
            for limit in _numbers(folder / name)
        ),
    ]
    return int(0.8 * min(filter(None, limits)))


def _slurm(name: str) -> int:
    """Return one of Slurm's limits, or 0 if it is not set. Cgroups need not enforce these."""
    text = os.environ.get(f"SLURM_{name}", "")
    return int(text) if text.isdecimal() else 0


def _slurm_cores() -> int:
    return _slurm("CPUS_PER_TASK") or _slurm("CPUS_ON_NODE")


def _cgroup_cores() -> Iterator[int]:
    for folder in _cgroups("cpu"):
        match _numbers(folder / "cpu.max") or [
            *_numbers(folder / "cpu.cfs_quota_us"),
            *_numbers(folder / "cpu.cfs_period_us"),
        ]:
            case [quota, period]:
                yield math.ceil(quota / period)


def _cgroups(controller: str) -> Iterator[Path]:
    """Yield the folders of this process's cgroup and of its parents. Any may hold a limit."""
    for line in _text(_MEMBERSHIP).splitlines():
        _, controllers, path = line.split(":", 2)
        # Version 2 has one tree, which names no controller.
        if not controllers or controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            yield from (_CGROUPS / controllers / folder for folder in (own, *own.parents))


def _numbers(path: Path) -> list[int]:
    """Return the numbers in a cgroup's file, without "max" and -1, which mean no limit."""
    return [int(word) for word in _text(path).split() if word.isdecimal()]


def _text(path: Path) -> str:
    with suppress(OSError):
        return os.fsdecode(path.read_bytes())
    return ""
