"""Downloads from a local server that answers as Zenodo does."""

import json
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pytest
from aeon.datasets import _data_loaders
from aeon.datasets.tsc_datasets import tsc_zenodo

from automl_ts import read
from studies import download

HEADER = "@problemName x\n@timeStamps false\n@missing true\n@equalLength false\n"
SETS = {
    "Beef": "@univariate true\n@classLabel true 1 2\n@data\n1,2,3.25,4:1\n5,?,7:2\n",
    "Libras": "@univariate false\n@classLabel true a b\n@data\n1,2:3,4:a\n5,6:7,8:b\n",
}
BENCHMARK = """
datasets.Beef = { train = "ucr/Beef/Beef_TRAIN.tsv.gz", test = "ucr/Beef/Beef_TEST.tsv.gz" }
datasets.Libras = { train = "uea/Libras/Libras_TRAIN.ts", test = "uea/Libras/Libras_TEST.ts" }
"""


@pytest.fixture
def requests(tmp_path, monkeypatch):
    """Sends each of aeon's requests to the local server, and lists their paths."""
    site, seen = tmp_path / "site", []
    (site / "api/records").mkdir(parents=True)
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site))
    local = f"http://127.0.0.1:{server.server_port}"
    for name, text in SETS.items():
        files = [f"{name}_{part}.ts" for part in ("TRAIN", "TEST")]
        for file in files:
            (site / file).write_text(HEADER + text)
        links = [{"key": file, "links": {"self": f"{local}/{file}"}} for file in files]
        (site / f"api/records/{tsc_zenodo[name]}").write_text(json.dumps({"files": links}))

    def open_locally(request, timeout):
        seen.append(urlsplit(request.full_url).path)
        return build_opener(ProxyHandler({})).open(local + seen[-1], timeout=timeout)

    monkeypatch.setattr(_data_loaders, "urlopen", open_locally)
    monkeypatch.chdir(tmp_path)
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    yield seen
    server.shutdown()
    server.server_close()


def test_the_sets_arrive_once_with_their_gaps_and_lengths(requests, tmp_path):
    (tmp_path / "benchmark.toml").write_text(BENCHMARK)
    download.main([Path("benchmark.toml")])
    download.main([Path("benchmark.toml")])
    assert len(requests) == 6
    beef = np.loadtxt("data/ucr/Beef/Beef_TEST.tsv.gz")
    np.testing.assert_array_equal(beef, [[1, 1, 2, 3.25, 4], [2, 5, np.nan, 7, np.nan]])
    libras = read("data/uea/Libras/Libras_TRAIN.ts")
    assert libras.values.tolist() == [[[1, 2], [3, 4]], [[5, 6], [7, 8]]]


@pytest.mark.usefixtures("requests")
def test_what_cannot_be_had_is_named_and_the_rest_arrives(tmp_path):
    others = 'datasets.x = { train = "ucr/Wine/Wine_TRAIN.tsv.gz", test = "own.csv" }'
    (tmp_path / "benchmark.toml").write_text(others + BENCHMARK)
    with pytest.raises(SystemExit, match=r"Wine_TRAIN.*404.*\nown\.csv: It is in neither"):
        download.main([Path("benchmark.toml")])
    assert sorted(path.name for path in tmp_path.glob("data/*/*")) == ["Beef", "Libras"]
