import shlex
import signal
import sys

import pytest

from automl_ts import launch
from automl_ts.cli import main
from automl_ts.search import workers


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command line in this process, in an empty folder. Returns status, stdout, stderr."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "getsignal", lambda number: None)  # Ctrl-C stays pytest's.

    def call(line):
        monkeypatch.setattr(sys, "argv", ["automl-ts", *shlex.split(line)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return call


@pytest.fixture
def in_process(monkeypatch):
    """Spares the start of worker processes, which other tests cover."""
    for module in (workers, launch):
        monkeypatch.setattr(module, "open_workers", lambda *_: workers.InlineWorkers(1))
