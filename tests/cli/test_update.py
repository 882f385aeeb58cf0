import json
from pathlib import Path

import numpy as np
import pandas as pd

from tests.curves import mixtures


def write(name, X, y):
    frame = pd.DataFrame(X, columns=1100 + 2 * np.arange(X.shape[1]))
    frame.insert(0, "fat", y)
    frame.to_csv(name, index=False)


def test_an_update_is_a_new_model_and_leaves_the_run_as_it_was(run, in_process):
    X, y = mixtures(90)
    write("old.csv", X[:50], y[:50])
    write("new.csv", 1.2 * X[50:60] + 1, y[50:60])
    write("later.csv", 1.2 * X[60:] + 1, y[60:])
    assert run("fit old.csv --label fat --trials 3 --out first")[0] == 0
    files = {path: path.read_bytes() for path in Path("first").rglob("*") if path.is_file()}

    status, printed, _ = run("update first new.csv --out second")
    assert status == 0
    assert all(words in printed for words in ("RMSE", "before", "10 new cases", "Old cases"))
    before, after = (
        json.loads(run(f"evaluate {m} later.csv --json")[1]) for m in ("first", "second")
    )
    assert after["rmse"] < 0.3 < 3 < before["rmse"]
    record = json.loads(run("update first new.csv --out second --drop 3,4 --json")[1])
    assert record == json.loads(Path("second/update.json").read_text())
    assert record["new_cases"]["after"] < 0.5
    assert (record["cases"], record["dropped"]) == (8, ["3", "4"])

    assert "not an earlier update" in run("update first new.csv --out first")[2]
    assert "itself an update" in run("update second new.csv --out third")[2]
    assert {path: path.read_bytes() for path in files} == files
