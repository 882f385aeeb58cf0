import sys

import pytest


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Makes a one-module distribution visible, as pip would."""
    names = []

    def install(name, source):
        names.append(name)
        (tmp_path / f"{name}.py").write_text(f"from automl_ts.plugin import *\n{source}")
        info = tmp_path / f"{name}-1.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[automl_ts]\nmain = {name}\n")
        monkeypatch.syspath_prepend(tmp_path)

    yield install
    for name in names:
        sys.modules.pop(name, None)
