import numpy as np
import pandas as pd
import pytest

from automl_ts import read
from automl_ts.data import as_dataset
from automl_ts.model.novelty.fingerprints import case_hashes, fingerprints, share_seen
from automl_ts.streams.splits import labelled_hashes
from tests.streams.logs import gaits


@pytest.mark.parametrize(("cases", "error"), [(40, 0), (8000, 0.05)])
def test_the_share_of_training_cases_is_found_in_any_order(cases, error):
    X = np.random.default_rng(0).normal(size=(2 * cases, 6))
    X[::5, 2] = np.nan
    known = fingerprints(case_hashes(as_dataset(X[:cases])))
    assert share_seen(case_hashes(as_dataset(X[cases:])), known) == 0
    mixed = as_dataset(X[cases * 3 // 4 : cases * 7 // 4][::-1])
    assert share_seen(case_hashes(mixed), known) == pytest.approx(0.25, abs=error)


def test_a_part_of_the_training_log_is_recognised():
    log, new = gaits(), gaits(subjects=1, seed=1)
    known = fingerprints(labelled_hashes(read(log, layout="stream")))
    parts = log[101:700], new, pd.concat([log[: len(new)], new])
    shares = [share_seen(labelled_hashes(read(part, layout="stream")), known) for part in parts]
    assert shares == [1, 0, pytest.approx(0.5, abs=0.05)]


def test_logs_are_not_the_same_for_standing_still_alike():
    one, other = (gaits(seed=seed) for seed in (0, 1))
    for log in (one, other):
        log.loc[:500, ["acc", "temp"]] = 0
    known = fingerprints(labelled_hashes(read(one, layout="stream")))
    assert share_seen(labelled_hashes(read(other, layout="stream")), known) == 0
