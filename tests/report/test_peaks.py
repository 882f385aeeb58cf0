import pytest

from automl_ts.report.importance.peaks import peaks
from automl_ts.report.importance.readings import Reading
from automl_ts.report.importance.windows import Site


@pytest.mark.parametrize(
    ("lower_error", "higher_error", "expected"),
    [(0.01, 0.01, [5, 1]), (0.01, 0.06, [5, 1]), (0.01, 0.2, [1]), (0.06, 0.06, [])],
)
def test_the_highest_peak_is_not_passed_over_for_a_surer_one(lower_error, higher_error, expected):
    values = [0.1, 0.2, 0.1, 0.1, 0.1, 0.22, 0.1]
    errors = [0.01, lower_error, 0.01, 0.01, 0.01, higher_error, 0.01]
    curve = [
        Reading(Site(0, range(place, place + 1)), value, error, freedom=100)
        for place, (value, error) in enumerate(zip(values, errors, strict=True))
    ]
    assert [peak.site.window.start for peak in peaks(curve, len(curve))] == expected
