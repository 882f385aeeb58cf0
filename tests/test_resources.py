import os
from types import SimpleNamespace

import joblib
import psutil
import pytest

from automl_ts import resources

GB = 2**30


@pytest.fixture(autouse=True)
def cgroups(monkeypatch, tmp_path):
    """A node of 64 cores and 500 GB. Calling it writes its cgroups' files."""
    monkeypatch.setattr(joblib, "cpu_count", lambda: 64)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=500 * GB))
    monkeypatch.setattr(resources, "_MEMBERSHIP", tmp_path / "self")
    monkeypatch.setattr(resources, "_CGROUPS", tmp_path)
    for name in [name for name in os.environ if name.startswith("SLURM_")]:
        monkeypatch.delenv(name)

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    return write


def limits():
    return resources.cores(), round(resources.memory() / 0.8 / GB)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, (64, 500)),
        ({"self": "0::/", "memory.max": "max", "cpu.max": "max 100000"}, (64, 500)),
        ({"self": "0::/", "memory.max": 2 * GB, "cpu.max": "150000 100000"}, (2, 2)),
        (
            {
                "self": "0::/slurm/job_7/step_0",
                "slurm/job_7/step_0/memory.max": "max",
                "slurm/job_7/memory.max": 8 * GB,
                "slurm/job_8/memory.max": GB,
                "slurm/cpu.max": "400000 100000",
            },
            (4, 8),
        ),
        (
            {
                "self": "5:memory:/slurm/job_7\n4:cpu,cpuacct:/a\n1:name=systemd:/",
                "memory/slurm/job_7/memory.limit_in_bytes": 6 * GB,
                "cpu,cpuacct/cpu.cfs_quota_us": -1,
                "cpu,cpuacct/cpu.cfs_period_us": 100000,
                "cpu,cpuacct/a/cpu.cfs_quota_us": 300000,
                "cpu,cpuacct/a/cpu.cfs_period_us": 100000,
            },
            (3, 6),
        ),
        ({"self": "5:memory:/docker/unseen", "memory/memory.limit_in_bytes": GB}, (64, 1)),
    ],
)
def test_the_tightest_cgroup_around_the_process_counts(cgroups, files, expected):
    cgroups(files)
    assert limits() == expected


@pytest.mark.parametrize(
    ("job", "expected"),
    [
        ({"CPUS_PER_TASK": "4", "CPUS_ON_NODE": "8", "MEM_PER_NODE": "16384"}, (4, 16)),
        ({"CPUS_ON_NODE": "6", "MEM_PER_CPU": "2048"}, (6, 12)),
        ({"MEM_PER_NODE": "0", "CPUS_PER_TASK": "128"}, (64, 500)),
    ],
)
def test_a_slurm_job_keeps_to_what_it_asked_for(monkeypatch, job, expected):
    for name, value in job.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    assert limits() == expected


def test_negative_jobs_count_back_from_all_the_cores():
    assert [resources.cores(jobs) for jobs in (None, -1, -2, -100, 3)] == [64, 64, 63, 1, 3]
